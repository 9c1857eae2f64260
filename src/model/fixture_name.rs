//! The parts of a shared fixture's name.

/// What comes between a fixture's name and the place of its definition.
const AT: &str = " @ ";

/// A shared fixture as the recorder names it: `db[0] @ tests/api`, or for a package's `tests/api::db[0]`.
///
/// The brackets tell its parameter's value. The place is the folder, file or class that defines it; one that a plugin or the
/// root folder defines has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FixtureName<'a>(pub &'a str);

/// A fixture with whatever parameter. A worker holds one of its values at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Definition<'a> {
    pub name: &'a str,
    pub place: Option<&'a str>,
}

impl<'a> FixtureName<'a> {
    pub fn without_place(self) -> &'a str {
        self.0.split_once(AT).map_or(self.0, |(name, _)| name)
    }

    pub fn definition(self) -> Definition<'a> {
        let name = self.without_place();
        let place = self.0.get(name.len() + AT.len()..);
        Definition { name: name.split_once('[').map_or(name, |(name, _)| name), place }
    }

    /// As its tests write it.
    pub fn function(self) -> &'a str {
        let name = self.without_place();
        Self(name.rsplit_once("::").map_or(name, |(_, own)| own)).definition().name
    }
}

impl std::fmt::Display for Definition<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name)?;
        self.place.map_or(Ok(()), |place| write!(f, "{AT}{place}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_a_function_a_parameter_and_a_place() {
        let name = FixtureName("db[#0a1b2c3d] @ tests/[id]/test_a.py::TestA");
        assert_eq!((name.function(), name.without_place()), ("db", "db[#0a1b2c3d]"));
        assert_eq!(name.definition().to_string(), "db @ tests/[id]/test_a.py::TestA");
        let of_package = FixtureName("tests/api::db[1]");
        assert_eq!((of_package.function(), &*of_package.definition().to_string()), ("db", "tests/api::db"));
    }
}
