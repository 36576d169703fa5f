#include "base/compiler.h"
#include "report/symbolize/name.h"
#include "report/util/memory.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

struct example {
    const char *symbol, *name;
};

static void expect_name(const char *symbol, enum name_style style, const char *expected)
{
    char *name = name_display(symbol, style);
    cr_expect_str_eq(name, expected, "%s gave %s", symbol, name);
    free(name);
}

static void expect_short_names(const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        expect_name(examples[i].symbol, NAME_SHORT, examples[i].name);
}

Test(names, cxx_symbols_keep_only_their_scope)
{
    static const struct example examples[] = {
        {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back"},
        {"_ZN4shopL5localEl", "shop::local"},
        {"_ZN12_GLOBAL__N_11fEv", "(anonymous namespace)::f"},
        {"_Z3maxIiET_S0_S0_", "max"},
        {"_Z4nameB5cxx11v", "name"},
        {"_ZZNK1A1fEiENKUlPcE0_clES0_", "A::f::{lambda#2}::operator()"},
        {"_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc", "std::operator<<"},
        {"_ZN1AIiEltERKS0_", "A::operator<"},
        {"_ZN1AIiEptEv", "A::operator->"},
        {"_ZN1AIiEixEm", "A::operator[]"},
        {"_ZNK1AcvmEv", "A::operator unsigned long"},
        {"_Znam", "operator new[]"},
        {"_ZN1AIPFviEED2Ev", "A::~A"},
        {"_ZThn8_N1A1fEv", "non-virtual thunk to A::f"},
    };
    expect_short_names(examples, COUNT_OF(examples));
}

Test(names, demangled_cxx_is_shortened_too)
{
    static const struct example examples[] = {
        {"void ns::f<int, ((1)>(2)), (1)<(2)>(int (*)(char)) const", "ns::f"},
        {"std::vector<int> const& ns::get(int) [clone .cold]", "ns::get"},
        {"generic<long int>", "generic"},
        {"Box<int>::operator()(int) &&", "Box::operator()"},
        {"operator new(unsigned long)", "operator new"},
    };
    expect_short_names(examples, COUNT_OF(examples));
}

Test(names, clones_and_versions_get_the_name_of_their_original)
{
    static const struct example examples[] = {
        {"f.cold", "f"},
        {"f.isra.0.part.12", "f"},
        {"f.lto_priv.0", "f"},
        {"_GLOBAL__sub_I_app.cc.cold", "_GLOBAL__sub_I_app.cc"},
        {"f.llvm.1234567", "f"},
        {"_ZN1A1fEv.constprop.0.cold", "A::f"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"__GI__IO_file_xsputn", "_IO_file_xsputn"},
    };
    expect_short_names(examples, COUNT_OF(examples));
}

Test(names, rust_drops_hashes_and_generic_arguments)
{
    static const struct example examples[] = {
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"},
        {"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE", "core::ptr::drop_in_place"},
        {"_RINvNtC3std3mem8align_ofjE", "std::mem::align_of"},
    };
    expect_short_names(examples, COUNT_OF(examples));
}

Test(names, other_languages_pass_unchanged)
{
    static const char *const names[] = {
        "main.(*Server).Run",   "main.init.0", "main.main.func1.2",
        "java.util.Map.<init>", "<module>",    "[libc.so.6]",
        "run (app.py:12)",      "_Znonsense",  "",
        "<T as Trait>::method",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        expect_name(names[i], NAME_SHORT, names[i]);
}

Test(names, other_styles_keep_more)
{
    const char *symbol = "_ZN1AIiE1fEc.cold";
    expect_name(symbol, NAME_TEMPLATES, "A<int>::f");
    expect_name(symbol, NAME_FULL, "A<int>::f(char)");
    expect_name(symbol, NAME_RAW, symbol);
}

Test(names, symbols_of_several_kilobytes_are_demangled)
{
    char argument[4000] = {0};
    memset(argument, 'x', sizeof(argument) - 1);
    char *symbol = checked_format("_ZN1AI%zu%sE1fEv", strlen(argument), argument);
    expect_name(symbol, NAME_SHORT, "A::f");
    free(symbol);
}

Test(names, a_symbol_that_would_expand_without_bound_stays_mangled, .timeout = 60)
{
    /* Each argument is a pair of the one before. */
    char *symbol = checked_strdup("_Z1fI1PIiiE");
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++) {
        char *longer =
            checked_format("%sS0_IS%c_S%c_E%s", symbol, *digit, *digit, digit[1] ? "" : "Evv");
        free(symbol);
        symbol = longer;
    }
    expect_name(symbol, NAME_SHORT, symbol);
    free(symbol);
}
