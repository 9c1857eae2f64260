//! The keys of where the time is.

use serde::Serialize;

use super::explanation::FixtureKeys;
use crate::engine::{Place, Places};

#[derive(Serialize)]
pub struct PlacesKeys<'a> {
    seconds: f64,
    folders: Vec<PlaceKeys<'a>>,
    files: Vec<PlaceKeys<'a>>,
    tests: Vec<PlaceKeys<'a>>,
    fixtures: Vec<FixtureKeys>,
}

#[derive(Serialize)]
struct PlaceKeys<'a> {
    name: &'a str,
    tests: u32,
    seconds: f64,
}

impl<'a> PlacesKeys<'a> {
    pub fn of(places: &'a Places) -> Self {
        let keys = |place: &'a Place| PlaceKeys { name: &place.name, tests: place.tests, seconds: place.seconds };
        let [folders, files, tests] =
            [&places.folders, &places.files, &places.tests].map(|ranking| ranking.top.iter().map(keys).collect());
        Self {
            seconds: places.seconds,
            folders,
            files,
            tests,
            fixtures: places.fixtures.iter().map(FixtureKeys::of).collect(),
        }
    }
}
