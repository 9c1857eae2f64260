//! What slotscope writes down or sends, in types of its own.
//!
//! The model changes freely; these types do not. Changing what one of them reads needs a new format, and a fixture that
//! was written in the old one. Most mirror a type of the model field by field, so that a change there stops the build
//! here until it is said how the old form is to be read.

pub mod api;
pub mod history;
pub mod log;
pub mod plan;
pub mod store;
mod values;

pub use values::PlanShare;

/// The written form of a value of the model.
pub trait Stored {
    type Model;

    fn from_model(model: &Self::Model) -> Self;
    fn into_model(self) -> Self::Model;
}

impl<T: Stored> Stored for Option<T> {
    type Model = Option<T::Model>;

    fn from_model(model: &Self::Model) -> Self {
        model.as_ref().map(T::from_model)
    }

    fn into_model(self) -> Self::Model {
        self.map(T::into_model)
    }
}

impl<T: Stored> Stored for Vec<T> {
    type Model = Vec<T::Model>;

    fn from_model(model: &Self::Model) -> Self {
        model.iter().map(T::from_model).collect()
    }

    fn into_model(self) -> Self::Model {
        self.into_iter().map(T::into_model).collect()
    }
}

macro_rules! stored_as_they_are {
    ($($kind:ty),*) => {$(
        impl Stored for $kind {
            type Model = Self;

            fn from_model(model: &Self) -> Self {
                model.to_owned()
            }

            fn into_model(self) -> Self {
                self
            }
        }
    )*};
}
stored_as_they_are!(bool, i32, i64, u32, u64, f64, String, std::num::NonZeroU32);

/// Declares the written form of the model's struct or enum of the same name, with the conversions both ways.
macro_rules! mirror {
    ($(#[$attribute:meta])* struct $name:ident { $($(#[$of_field:meta])* $field:ident: $kind:ty),* $(,)? }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub struct $name { $($(#[$of_field])* $field: $kind),* }

        impl $crate::format::Stored for $name {
            type Model = $crate::model::$name;

            fn from_model(model: &Self::Model) -> Self {
                Self { $($field: $crate::format::Stored::from_model(&model.$field)),* }
            }

            fn into_model(self) -> Self::Model {
                Self::Model { $($field: $crate::format::Stored::into_model(self.$field)),* }
            }
        }
    };
    ($(#[$attribute:meta])* enum $name:ident { $($variant:ident $(($value:ident: $kind:ty))?),* $(,)? }) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        $(#[$attribute])*
        pub enum $name { $($variant $(($kind))?),* }

        impl $crate::format::Stored for $name {
            type Model = $crate::model::$name;

            fn from_model(model: &Self::Model) -> Self {
                match *model { $($crate::model::$name::$variant $(($value))? => Self::$variant $(($value))?),* }
            }

            fn into_model(self) -> Self::Model {
                match self { $(Self::$variant $(($value))? => $crate::model::$name::$variant $(($value))?),* }
            }
        }
    };
}
use mirror;
