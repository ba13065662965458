// Calls the marks, and panics through one of them.
// The functions are declared "Rust", which may unwind, because rustc 1.63 has no "C-unwind".
use std::panic;

extern "Rust" {
    fn mark(x: isize) -> isize;
    fn mark_around(x: isize, body: fn(isize), again: isize) -> isize;
}

fn panic_if_odd(x: isize) {
    if x % 2 == 1 {
        panic::resume_unwind(Box::new(x));
    }
}

fn main() {
    for x in 0..10 {
        let outcome = panic::catch_unwind(|| unsafe { mark_around(x, panic_if_odd, x) });
        match outcome {
            Ok(result) => assert_eq!(result, 5 * x + 2),
            Err(ref payload) => assert_eq!(payload.downcast_ref::<isize>(), Some(&x)),
        }
        let fate = if x % 2 == 1 { "abandoned" } else { "returned" };
        println!("ledger {} mark_around {} {}", fate, x, x + 1);
        assert_eq!(unsafe { mark(x) }, 5 * x + 2);
    }
    println!("ledger returned mark 0 10\ndone");
}
