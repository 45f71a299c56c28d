// Each function is called a number of times that is its own.

use std::hint::black_box;

mod shapes {
    use std::hint::black_box;

    pub struct Square(pub u32);

    pub trait Area {
        fn area(&self) -> u32;
    }

    impl Square {
        #[inline(never)]
        pub fn side(&self) -> u32 {
            black_box(self.0)
        }

        #[inline(always)]
        pub fn touch(&self) {
            black_box(self.0 + 7);
        }
    }

    impl Area for Square {
        #[inline(never)]
        fn area(&self) -> u32 {
            black_box(self.0 * self.0)
        }
    }

    #[inline(never)]
    pub fn keep<T>(value: T) -> T {
        black_box(value)
    }
}

fn times(count: u32, action: &dyn Fn()) {
    for _ in 0..black_box(count) {
        black_box(action)();
    }
}

fn main() {
    use shapes::Area;
    let square = shapes::Square(black_box(3));
    times(2, &|| _ = square.side());
    times(3, &|| _ = square.area());
    times(4, &|| square.touch());
    times(5, &|| _ = shapes::keep(1u8));
    times(6, &|| _ = shapes::keep(1u64));
}
