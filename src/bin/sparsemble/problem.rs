//! From options to forms, loads and constraints.

use nalgebra::Vector3;
use sparsemble::fem::{
    Coefficient, Constraints, Form, Material, Mesh, Order, Place, Point, Seams, Space,
};
use sparsemble::{Result, Vector};

use crate::args::{Equation, FormChoice, Materials, Problem, SeamChoice};
use crate::misuse;
use crate::values::{Setting, SidePair};

/// The form with its coefficients.
pub fn form(choice: FormChoice, options: &Materials) -> Result<Form<'_>> {
    if choice != FormChoice::Elasticity {
        let given = [
            ("--material", !options.material.is_empty()),
            ("--plane-stress", options.plane_stress),
        ];
        refuse(&given, "elasticity")?;
        let values = coefficient(&options.coefficient, Some(1.0), |setting| {
            Ok(numbers::<1>("--coefficient", setting)?[0])
        })?;
        return Ok(if choice == FormChoice::Mass {
            Form::Mass(values)
        } else {
            Form::Diffusion(values)
        });
    }
    refuse(
        &[("--coefficient", !options.coefficient.is_empty())],
        "scalar problems; elasticity takes --material",
    )?;
    let material = |[young, poisson]: [f64; 2]| {
        Material::new(young, poisson)
            .map(|solid| if options.plane_stress { solid.in_plane_stress() } else { solid })
    };
    let given = |setting: &Setting| material(numbers("--material", setting)?);
    // Once any material is given, the default is not used: it would be off by orders of magnitude.
    let default = options.material.is_empty().then(|| material([1.0, 0.3])).transpose()?;
    Ok(Form::Elasticity(coefficient(&options.material, default, given)?))
}

/// The mass form. As with materials, there is no default once any density is given.
pub fn mass(densities: &[Setting]) -> Result<Form<'_>> {
    let density = |setting: &Setting| match numbers("--density", setting)? {
        [density] if density > 0.0 => Ok(density),
        _ => Err(misuse("--density must be positive")),
    };
    Ok(Form::Mass(coefficient(densities, densities.is_empty().then_some(1.0), density)?))
}

impl Materials {
    /// Checks that the options apply to this mesh. Collective.
    pub fn check_suit(&self, mesh: &Mesh) -> Result<()> {
        let is_misplaced = self.plane_stress && mesh.dimension() != 2;
        mesh.comm().agree(refuse(&[("--plane-stress", is_misplaced)], "two-dimensional meshes"))
    }

    /// Whether first-order cells of some material would be far too stiff.
    pub fn may_lock(&self, mesh: &Mesh) -> bool {
        const NEARLY_INCOMPRESSIBLE: f64 = 0.45;
        let mut ratios = self.material.iter().filter_map(|setting| setting.numbers.get(1));
        let can_lock = mesh.order() == Order::First && mesh.dimension() > 1 && !self.plane_stress;
        can_lock && ratios.any(|&poisson| poisson >= NEARLY_INCOMPRESSIBLE)
    }
}

/// A value without a group is the one for all cells that no group covers, wherever it stands among
/// the options.
fn coefficient<'a, T>(
    settings: &'a [Setting],
    default: Option<T>,
    value: impl Fn(&Setting) -> Result<T>,
) -> Result<Coefficient<'a, T>> {
    let for_all = settings.iter().rfind(|setting| setting.group.is_none());
    let elsewhere = for_all.map(&value).transpose()?.or(default);
    let mut on_groups = settings.iter().filter(|setting| setting.group.is_some());
    on_groups.try_fold(
        elsewhere.map_or_else(Coefficient::by_group, Coefficient::from),
        |all, setting| Ok(all.with(setting.place(), value(setting)?)),
    )
}

fn numbers<const N: usize>(option: &str, setting: &Setting) -> Result<[f64; N]> {
    let wrong_count =
        |_| misuse(format!("{option} takes {N} number(s), not {}", setting.numbers.len()));
    setting.numbers[..].try_into().map_err(wrong_count)
}

/// An option that would have no effect is a mistake.
fn refuse(options: &[(&str, bool)], purpose: &str) -> Result<()> {
    let given = options.iter().find(|(_, is_given)| *is_given);
    given.map_or(Ok(()), |(option, _)| Err(misuse(format!("{option} is for {purpose}"))))
}

impl Problem {
    /// The form of the equation, once the options are seen to belong to it.
    pub fn form<'a>(&self, materials: &'a Materials) -> Result<Form<'a>> {
        let given =
            |(option, settings): (&'static str, &Vec<Setting>)| (option, !settings.is_empty());
        if self.is_elastic() {
            refuse(
                &[("--source", &self.source), ("--flux", &self.flux)].map(given),
                "--problem poisson",
            )?;
            return form(FormChoice::Elasticity, materials);
        }
        let loads = [
            ("--body-force", &self.body_force),
            ("--traction", &self.traction),
            ("--pressure", &self.pressure),
        ];
        refuse(&[self.held_axes().map(given), loads.map(given)].concat(), "--problem elasticity")?;
        if materials
            .coefficient
            .iter()
            .flat_map(|setting| &setting.numbers)
            .any(|&conductivity| conductivity <= 0.0)
        {
            return Err(misuse(
                "--coefficient must be positive for the problem to have a solution",
            ));
        }
        form(FormChoice::Laplace, materials)
    }

    /// The mesh with its seams as `--seams` wants them. Collective.
    pub fn settle_seams(&self, mesh: Mesh) -> Result<Mesh> {
        match (self.seams, mesh.seam()) {
            (Some(SeamChoice::Open), _) => Ok(mesh.with_seams(Seams::Open)),
            (Some(SeamChoice::Glue), _) => Ok(mesh.with_seams(Seams::Glue)),
            (None, None) => Ok(mesh),
            (None, Some(seam)) => mesh.comm().agree(Err(misuse(format!(
                "{seam}; make the mesh conforming (in Gmsh, with BooleanFragments or Coherence), \
                 join the sides with --seams glue, or keep a crack with --seams open"
            )))),
        }
    }

    pub fn check_has_no_loads(&self) -> Result<()> {
        let loads = [
            ("--source", &self.source),
            ("--flux", &self.flux),
            ("--body-force", &self.body_force),
            ("--traction", &self.traction),
            ("--pressure", &self.pressure),
        ];
        let given = loads.map(|(option, settings)| (option, !settings.is_empty()));
        refuse(&given, "`solve`; modes do not depend on loads")
    }

    fn is_elastic(&self) -> bool {
        self.equation == Some(Equation::Elasticity)
    }

    fn held_axes(&self) -> [(&'static str, &Vec<Setting>); 3] {
        [("--fix-x", &self.fix_x), ("--fix-y", &self.fix_y), ("--fix-z", &self.fix_z)]
    }

    /// The fixed values and the ties. Collective.
    pub fn constraints(&self, space: &Space) -> Result<Constraints> {
        let (comm, components) = (space.mesh().comm(), space.components());
        let mut constraints = Constraints::new(space);
        // Holding the whole boundary would cancel the ties that an option asks for.
        let asks_for_ties = self.periodic || !self.tie.is_empty();
        if !self.is_elastic() && self.fix.is_empty() && self.flux.is_empty() && !asks_for_ties {
            constraints.fix(Place::Boundary, 0, |_| 0.0)?;
        }
        for setting in &self.fix {
            let values = comm.agree(match setting.numbers[..] {
                [for_all] => Ok(vec![for_all; components]),
                _ => per_component("--fix", setting, components).map(<[f64]>::to_vec),
            })?;
            for (component, value) in values.into_iter().enumerate() {
                constraints.fix(setting.place(), component, |_| value)?;
            }
        }
        for (axis, (option, settings)) in self.held_axes().into_iter().enumerate() {
            comm.agree(refuse(
                &[(option, axis >= components && !settings.is_empty())],
                "meshes that have that axis",
            ))?;
            for setting in settings {
                let [value] = comm.agree(numbers(option, setting))?;
                constraints.fix(setting.place(), axis, |_| value)?;
            }
        }
        self.tie_periodic_sides(space, &mut constraints)?;
        Ok(constraints)
    }

    /// Collective.
    fn tie_periodic_sides(&self, space: &Space, constraints: &mut Constraints) -> Result<()> {
        let (mesh, comm) = (space.mesh(), space.mesh().comm());
        let has_links = comm.all_reduce(mesh.periodic_links().len(), usize::max) > 0;
        comm.agree(refuse(
            &[("--periodic", self.periodic && !has_links)],
            "meshes with a $Periodic section; pair two groups with --tie",
        ))?;
        if has_links && !self.no_periodic {
            if !self.periodic {
                self.check_treats_sides_alike(space)?;
            }
            constraints.tie_periodic_sides()?;
        }
        self.tie.iter().try_for_each(|pair| tie_pair(mesh, pair, constraints))
    }

    /// Fails if a condition covers a periodic side and not its partner. Collective.
    fn check_treats_sides_alike(&self, space: &Space) -> Result<()> {
        // Values on the two sides may come from different options. Loads on them would add up.
        let held = self.held_axes().into_iter().take(space.components());
        let held =
            held.map(|(_, of_axis)| self.fix.iter().chain(of_axis).map(Setting::place).collect());
        let loads = self.flux.iter().chain(&self.traction).chain(&self.pressure);
        for places in held.chain(loads.map(|load| vec![load.place()])) {
            if space.mesh().covers_one_periodic_side(&places)? {
                let names: Vec<_> = places.iter().map(Place::to_string).collect();
                return space.mesh().comm().agree(Err(misuse(format!(
                    "the condition on {} covers a periodic side but not its partner; give \
                     --periodic to tie the sides all the same, or --no-periodic to leave them apart",
                    names.join(" and ")
                ))));
            }
        }
        Ok(())
    }

    /// The right-hand side. Loads add up. Collective.
    pub fn loads(&self, space: &Space) -> Result<Vector<f64>> {
        let (mesh, mut b) = (space.mesh(), space.vector()?);
        if !self.is_elastic() && self.source.is_empty() {
            space.add_load(&mut b, Place::Domain, &[1.0])?;
        }
        let distributed = [
            ("--source", &self.source, false),
            ("--body-force", &self.body_force, false),
            ("--flux", &self.flux, true),
            ("--traction", &self.traction, true),
        ];
        for (option, settings, needs_sides) in distributed {
            for setting in settings {
                let check = || {
                    let place = setting.place();
                    let on_cells = mesh.dimension_of(place)? == mesh.dimension();
                    refuse(
                        &[(option, needs_sides && on_cells)],
                        &format!("sides of cells, but {place} is of cells"),
                    )?;
                    per_component(option, setting, space.components())
                };
                space.add_load(&mut b, setting.place(), mesh.comm().agree(check())?)?;
            }
        }
        for setting in &self.pressure {
            let [pressure] = mesh.comm().agree(numbers("--pressure", setting))?;
            space.add_pressure(&mut b, setting.place(), pressure)?;
        }
        Ok(b)
    }
}

/// The shift moves the bounding box of the rotated master onto that of the side.
/// Collective.
fn tie_pair(mesh: &Mesh, pair: &SidePair, constraints: &mut Constraints) -> Result<()> {
    let turned = |point: Point| pair.rotation * Vector3::from(point);
    let lowest = |group: &str, to: &dyn Fn(Point) -> Vector3<f64>| -> Result<_> {
        let nodes = mesh.comm().agree(mesh.nodes_in(group))?;
        let points = nodes.into_iter().map(|node| to(mesh.coordinates()[node]));
        let mut corner = points.fold(Vector3::repeat(f64::INFINITY), |a, b| a.inf(&b));
        mesh.comm().all_reduce_each(corner.as_mut_slice(), f64::min);
        Ok(corner)
    };
    let shift = lowest(&pair.side, &Vector3::from)? - lowest(&pair.master, &turned)?;
    constraints.tie_sides(&*pair.side, &*pair.master, |point| (turned(point) + shift).into())
}

/// One number for each component. Zeros may follow for the axes that the mesh lacks.
fn per_component<'a>(option: &str, setting: &'a Setting, components: usize) -> Result<&'a [f64]> {
    match setting.numbers.split_at_checked(components) {
        Some((numbers, rest))
            if rest.iter().all(|&x| x == 0.0) && (rest.is_empty() || components == 2) =>
        {
            Ok(numbers)
        }
        _ => Err(misuse(format!(
            "{option} takes {components} number(s) here, not {}",
            setting.numbers.len()
        ))),
    }
}
