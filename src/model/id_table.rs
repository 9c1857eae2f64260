//! Finds tests by the hashes of their ids.
//!
//! In a large run nearly every look-up waits for main memory. A general hash table would wait twice, and could not be told
//! to fetch ahead.

use super::TestIndex;

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    /// It is kept so that growing the table touches no id. It is odd, and 0 in a free slot.
    hash: u32,
    test: TestIndex,
}

/// Open addressing: a test is in the first slot that was free, from its hash's own on.
#[derive(Clone, Debug, Default)]
pub struct IdTable {
    slots: Vec<Slot>,
    taken: usize,
}

impl IdTable {
    /// Slots follow the order of the hashes, so that growing reads and writes memory in order.
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash | 1) * self.slots.len() as u64) >> u32::BITS) as usize
    }

    /// The places from a hash's own on. The number of slots is a power of two.
    fn places(&self, hash: u32) -> impl Iterator<Item = usize> + use<> {
        let (home, count) = (self.home(hash), self.slots.len());
        (home..home + count).map(move |place| place & (count - 1))
    }

    #[inline]
    pub fn find(&self, hash: u32, is_it: impl Fn(TestIndex) -> bool) -> Option<TestIndex> {
        for place in self.places(hash) {
            let slot = self.slots[place];
            if slot.hash == 0 || slot.hash == hash | 1 && is_it(slot.test) {
                return (slot.hash != 0).then_some(slot.test);
            }
        }
        None
    }

    /// Adds a test that it does not have.
    #[inline]
    pub fn insert(&mut self, hash: u32, test: TestIndex) {
        if 8 * self.taken >= 5 * self.slots.len() {
            self.grow();
        }
        self.put(Slot { hash: hash | 1, test });
        self.taken += 1;
    }

    #[inline]
    fn put(&mut self, slot: Slot) {
        let free = self.places(slot.hash).find(|&place| self.slots[place].hash == 0);
        self.slots[free.expect("the table is never full")] = slot;
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Slot::default(); (2 * self.slots.len()).max(16)];
        std::mem::replace(&mut self.slots, larger)
            .into_iter()
            .filter(|slot| slot.hash != 0)
            .for_each(|slot| self.put(slot));
    }

    /// Whether it has outgrown a core's cache.
    pub fn is_large(&self) -> bool {
        size_of_val(&*self.slots) > 512 << 10
    }

    /// Brings these hashes' slots into the cache. No read depends on another, so they all wait at the same time.
    pub fn fetch(&self, hashes: &[u32]) {
        let found = hashes.iter().filter_map(|&hash| self.slots.get(self.home(hash)));
        std::hint::black_box(found.fold(0, |all, slot| all ^ slot.hash));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_test_is_found_however_its_hash_collides_or_wraps_around() {
        for hash_of in [|number: u32| number.wrapping_mul(0x9e37_79b9), |number| u32::MAX - number % 3, |_| 0] {
            let mut table = IdTable::default();
            let find = |table: &IdTable, number| table.find(hash_of(number), |test| test.0 == number);
            for number in 0..300 {
                assert_eq!(find(&table, number), None);
                table.insert(hash_of(number), TestIndex(number));
            }
            assert!((0..300).all(|number| find(&table, number) == Some(TestIndex(number))));
        }
    }
}
