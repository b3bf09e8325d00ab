//! The syntax of the values that arguments take.

use std::str::FromStr;

use nalgebra::{Rotation3, Unit, Vector3};
use sparsemble::fem::{Place, Shape};

const BOX_CELLS: [(&str, Shape); 7] = [
    ("line", Shape::Line),
    ("tri", Shape::Triangle),
    ("quad", Shape::Quadrilateral),
    ("tet", Shape::Tetrahedron),
    ("hex", Shape::Hexahedron),
    ("wedge", Shape::Wedge),
    ("pyramid", Shape::Pyramid),
];

/// Numbers for a group, or for the whole domain.
#[derive(Clone, PartialEq)]
pub struct Setting {
    pub group: Option<String>,
    pub numbers: Vec<f64>,
}

impl Setting {
    pub fn place(&self) -> Place<'_> {
        self.group.as_deref().map_or(Place::Domain, Place::Group)
    }
}

/// `[GROUP=]NUMBER,...`, split at the last `=`, since a name may have one too.
impl FromStr for Setting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (group, numbers) =
            text.rsplit_once('=').map_or((None, text), |(group, numbers)| (Some(group), numbers));
        let number = |word: &str| {
            let number = word.trim().parse().ok().filter(|number: &f64| number.is_finite());
            number.ok_or_else(|| format!("{word:?} is not a finite number"))
        };
        Ok(Self {
            group: group.map(str::to_owned),
            numbers: numbers.split(',').map(number).collect::<Result<_, _>>()?,
        })
    }
}

/// Two periodic sides.
#[derive(Clone, PartialEq)]
pub struct SidePair {
    pub side: String,
    pub master: String,
    /// Takes the master to a shifted copy of the side.
    pub rotation: Rotation3<f64>,
}

/// `SIDE=MASTER[@DEGREES[,X,Y,Z]]`
impl FromStr for SidePair {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (groups, turn) = text.rsplit_once('@').unwrap_or((text, "0"));
        let (side, master) =
            groups.split_once('=').ok_or("give a group, then `=`, then its master")?;
        let (degrees, axis) = match turn.parse::<Setting>()?.numbers[..] {
            [degrees] => (degrees, Vector3::z()),
            [degrees, x, y, z] if [x, y, z] != [0.0; 3] => (degrees, Vector3::new(x, y, z)),
            _ => return Err("after `@`, give an angle, and then perhaps an axis X,Y,Z".to_owned()),
        };
        // The square of a very short or very long axis would leave the range of numbers.
        let axis = Unit::new_normalize(axis / axis.amax());
        let rotation = Rotation3::from_axis_angle(&axis, degrees.to_radians());
        Ok(Self { side: side.to_owned(), master: master.to_owned(), rotation })
    }
}

/// `GROUP[=NUMBER,...]`, at zero by default.
pub fn held(text: &str) -> Result<Setting, String> {
    if text.contains('=') { text.parse() } else { format!("{text}=0").parse() }
}

/// `GROUP=NUMBER,...`
pub fn on_group(text: &str) -> Result<Setting, String> {
    if text.contains('=') {
        text.parse()
    } else {
        Err("give a group, then `=`, then the value".to_owned())
    }
}

pub fn tolerance(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|&t| t > 0.0 && t < 1.0)
        .ok_or_else(|| "it must be a number between 0 and 1".to_owned())
}

/// What follows `box:`.
pub fn box_of_cells(description: &str) -> Result<(Shape, usize), String> {
    let parsed = description.split_once(':').and_then(|(cell, divisions)| {
        let (_, shape) = BOX_CELLS.into_iter().find(|&(name, _)| name == cell)?;
        Some((shape, divisions.parse().ok().filter(|&divisions| divisions > 0)?))
    });
    parsed.ok_or_else(|| {
        let cells = BOX_CELLS.map(|(name, _)| name).join(", ");
        format!("box:{description} is not box:CELL:N, with CELL one of {cells} and N at least 1")
    })
}
