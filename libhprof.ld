/* Adds to the linker's own script. It puts together what every process uses, profiled or not, since
 * each page that is touched costs a fault at start-up, and another after a fork. A name that is
 * missing here costs only that; test_footprint.py counts the faults. */
SECTIONS {
    .text.always : {
        *crt*.o(.text*) KEEP(*(SORT_NONE(.fini))) *libc_nonshared.a:*(.text*) *libgcc.a:*(.text*)
        *malloc_*.o(.text*)
        *base_exports.*(.text*) *base_lookup.*(.text*) *base_lock.*(.text*)
        *base_own_memory.*(.text*) *base_os_os.*(.text*) *base_os_memory.*(.text*)
        *process_next.*(.text*) *process_libc_symbols.*(.text*) *process_lifecycle.*(.text*)
        *process_symbol_edit.*(.text*) *process_ending.*(.text*) *process_exec.*(.text*)
        *base_os_signals.*(.text*) *base_os_reserved_signal.*(.text*)
        *(.text.arch_set_signal_return .text.own_filters_exist .text.descriptor_identity
          .text.message_start .text.settings_load .text.settings_parse .text.from_settings_*early
          .text.identity_adopt .text.program_examine .text.program_has_* .text.look_for_note
          .text.thread_setup_prepare .text.python_small_objects_prepare .text.requests_listen
          .text.request_channel_listen .text.profiles_belong_here .text.run_record_start
          .text.run_identity_publish .text.program_needs_no_library .text.thread_pointer_prepare
          .text.close .text.thread_key_create .text.profiles_are_enabled)
    }
    .rodata.always : {
        *base_settings.*(.rodata*) *process_next.*(.rodata*) *process_libc_symbols.*(.rodata*)
        *process_program.*(.rodata*) *malloc_libc_heap.*(.rodata*)
        /* The large table comes last, since most processes read only its start. */
        EXCLUDE_FILE(*malloc_size_class.*) *malloc_*.o(.rodata*) *malloc_size_class.*(.rodata*)
    }
} INSERT BEFORE .text;

/* The large variables of the files below. */
SECTIONS {
    .bss.tables (NOLOAD) : {
        *(.bss.page_map_root .bss.page_map_home_keys .bss.common .bss.stderr_path .bss.path*
          .bss.*_series .bss.run .bss.notes .bss.slice .bss.labels.* .bss.message.*)
    }
} INSERT AFTER .bss;

SECTIONS {
    .bss.always (NOLOAD) : {
        *(.bss.python_sites .bss.prepare_and_start .bss.server .bss.exit_key .bss.has_exit_key)
        *crt*.o(.bss) *process_lifecycle.*(.bss*) *process_ending.*(.bss*) *process_next.*(.bss*)
        *process_libc_symbols.*(.bss*) *process_from_settings.*(.bss*) *process_program.*(.bss*)
        *process_identity.*(.bss*) *process_profiles.*(.bss*) *process_run_*(.bss*)
        *process_due_files.*(.bss*) *process_turn.*(.bss*) *process_lost_rights.*(.bss*)
        *base_message.*(.bss*) *base_os_*(.bss*) *malloc_*.o(.bss*) *base_own_memory.*(.bss*)
    }
} INSERT BEFORE .bss;
