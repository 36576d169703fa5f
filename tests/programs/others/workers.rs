// Blocks that cross threads, over-aligned blocks, unwinding, and a child that overflows its stack.
use std::collections::BTreeMap;
use std::process::Command;
use std::sync::mpsc::sync_channel;
use std::{env, panic, thread};

#[repr(align(4096))]
struct Page(usize);

fn recurse(depth: usize) -> usize {
    let frame = [depth; 64];
    let below = if depth < usize::MAX { recurse(depth + 1) } else { 0 };
    below + unsafe { std::ptr::read_volatile(&frame)[0] }
}

fn main() {
    if env::args().len() > 1 {
        println!("{}", recurse(0));
    }
    let (sender, receiver) = sync_channel(4);
    for seed in 1..4 {
        let sender = sender.clone();
        thread::spawn(move || {
            for round in 0..300 {
                let rows: BTreeMap<usize, String> =
                    (0..3000).map(|i| (i * seed, "x".repeat(i % 200))).collect();
                let pages: Vec<Page> = (0..round).map(Page).collect();
                assert!(panic::catch_unwind(|| panic::resume_unwind(Box::new(round))).is_err());
                sender.send((rows, pages)).unwrap();
            }
        });
    }
    drop(sender);
    let mut sum = 0;
    for (rows, pages) in receiver {
        assert_eq!(pages.as_ptr() as usize % 4096, 0);
        sum += rows.iter().map(|(key, text)| key + text.matches('x').count()).sum::<usize>();
        sum += pages.iter().map(|page| page.0).sum::<usize>();
    }
    let child = Command::new(env::current_exe().unwrap()).arg("overflow").output().unwrap();
    let told = String::from_utf8_lossy(&child.stderr).contains("overflowed its stack");
    println!("{} {:?} {}", sum, child.status.code(), told);
}
