// A trait of the program's own for a type of the standard library, and a map.
use std::collections::HashMap;

fn black_box<T>(value: T) -> T {
    let copy = unsafe { std::ptr::read_volatile(&value) };
    std::mem::forget(value);
    copy
}

trait Encode {
    fn encode(&self) -> Vec<u8>;
}

impl Encode for String {
    #[inline(never)]
    fn encode(&self) -> Vec<u8> {
        black_box(vec![1; 30000])
    }
}

#[inline(never)]
fn make_map() {
    black_box(HashMap::<u64, u64>::with_capacity(10000));
}

fn main() {
    black_box(String::new().encode());
    make_map();
}
