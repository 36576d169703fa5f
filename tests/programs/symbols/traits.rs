// Rust code to symbolize: a module, a generic type, a trait and an inlined function.
mod shop {
    pub trait Priced {
        fn price(&self) -> usize;
    }

    pub struct Cart<T>(pub Vec<T>);

    #[inline(always)]
    fn with_tax(net: usize) -> usize {
        unsafe { std::ptr::read_volatile(&net) * 119 / 100 }
    }

    impl<T> Priced for Cart<T> {
        #[inline(never)]
        fn price(&self) -> usize {
            with_tax(self.0.len()) + 1
        }
    }
}

fn main() {
    use shop::Priced;
    println!("{}", shop::Cart(std::env::args().collect()).price());
}
