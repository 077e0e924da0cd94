//! The stream of Python's `random.Random(seed)`: MT19937, and `sample` on top of it.

use rand_mt::Mt;

pub struct Random(Mt);

impl Random {
    /// Python seeds through `init_by_array`, with one word for a small integer.
    pub fn new(seed: u32) -> Self {
        Self(Mt::new_with_key([seed]))
    }

    /// A number under `bound`, which is at least 1. The size limit of data files keeps it in a `u32`.
    fn below(&mut self, bound: usize) -> usize {
        let unused_bits = (bound as u32).leading_zeros();
        loop {
            let drawn = (self.0.next_u32() >> unused_bits) as usize;
            if drawn < bound {
                return drawn;
            }
        }
    }

    /// `sample(range(population), count)`, or all of a population that is smaller than `count`.
    pub fn sample(&mut self, population: usize, count: usize) -> Vec<usize> {
        let count = count.min(population);
        let mut chosen = Vec::with_capacity(count);
        if population <= pool_limit(count) {
            let mut pool: Vec<usize> = (0..population).collect();
            for _ in 0..count {
                chosen.push(pool.swap_remove(self.below(pool.len())));
            }
        }
        while chosen.len() < count {
            let drawn = self.below(population);
            if !chosen.contains(&drawn) {
                chosen.push(drawn);
            }
        }
        chosen
    }
}

/// Up to this population Python draws from a shrinking pool; above it, it rejects repeats.
fn pool_limit(count: usize) -> usize {
    let mut table = 0;
    if count > 5 {
        table = 1;
        while table < count * 3 {
            table *= 4;
        }
    }
    21 + table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_equal_pythons_on_both_sides_of_the_pool_limit() {
        let mut random = Random::new(1234);
        assert_eq!(random.sample(7473, 5), [6374, 3610, 957, 61, 742]);
        assert_eq!(random.sample(21, 5), [18, 1, 2, 3, 11]);
        assert_eq!(random.sample(22, 5), [7, 0, 11, 20, 19]);
        assert_eq!(random.sample(85, 8), [61, 78, 59, 19, 11, 23, 14, 1]);
        assert_eq!(random.sample(86, 8), [64, 62, 31, 8, 85, 69, 59, 76]);
        assert_eq!(random.sample(4, 4), [0, 2, 3, 1]);
    }

    #[test]
    fn samples_equal_pythons_after_the_state_has_been_renewed() {
        for (seed, expected) in [
            (0, [770974, 261299]),
            (3407, [874479, 905632]),
            (u32::MAX, [423922, 460799]),
        ] {
            let mut random = Random::new(seed);
            random.sample(1_000_000, 2000);
            assert_eq!(random.sample(1_000_000, 2), expected, "seed {seed}");
        }
    }

    #[test]
    fn a_small_population_is_drawn_whole() {
        let mut drawn = Random::new(1).sample(3, 5);
        drawn.sort_unstable();
        assert_eq!(drawn, [0, 1, 2]);
        assert!(Random::new(1).sample(0, 5).is_empty());
    }
}
