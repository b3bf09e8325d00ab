//! The Fortran source: the header's declarations as the module `sparsemble_c`, and then the module
//! `sparsemble` from its template.

use std::collections::BTreeMap;

const OPENING: &str = "\
! sparsemble for Fortran 2018. Compile this file with your program, and link with -lsparsemble.
! It is written by `cargo run -p sparsemble-header --example generate`; do not edit it.

! All of sparsemble.h, as it is: ids may be zero, and local indices count from zero.
module sparsemble_c
    use, intrinsic :: iso_c_binding
    implicit none
";

/// `declarations` is the part of the header that cbindgen writes.
pub fn source(declarations: &str, template: &str) -> String {
    let defines = declarations.lines().filter_map(|line| line.strip_prefix("#define "));
    let constants: Vec<_> = defines.filter_map(|rest| rest.split_once(' ')).collect();
    let mut text = format!("{OPENING}\n");
    for (name, value) in &constants {
        text += &format!("    integer(c_int32_t), parameter :: {name} = {value}\n");
    }
    text += &declare(declarations);
    let names: Vec<_> = constants.iter().map(|(name, _)| *name).collect();
    text + "end module\n\n" + &expand(&format!("!@list constant {}\n{template}", names.join(" ")))
}

/// The derived types and the interfaces.
fn declare(declarations: &str) -> String {
    let is_code = |line: &&str| !line.starts_with(['/', '#']) && !line.contains("extern \"C\"");
    let code = declarations.lines().map(str::trim).filter(is_code).collect::<Vec<_>>().join(" ");
    let mut types = Types::default();
    let (mut structs, mut fields, mut interfaces) = (String::new(), String::new(), String::new());
    for statement in code.trim().split_terminator(';').map(str::trim) {
        let statement = statement.trim_start_matches("typedef struct { ");
        if let Some(name) = statement.strip_prefix("} ") {
            let fields = std::mem::take(&mut fields);
            structs += &format!("\n    type, bind(c) :: {name}\n{fields}    end type\n");
            types.0.insert(name, format!("type({name})"));
        } else if let Some(alias) = statement.strip_prefix("typedef ") {
            match alias.split_once("(*").and_then(|(_, rest)| rest.split_once(')')) {
                Some((callback, _)) => types.0.insert(callback, "type(c_funptr)".to_owned()),
                None => types.0.insert(split(alias).1, types.of(split(alias).0)),
            };
        } else if let Some((head, parameters)) = statement.split_once('(') {
            interfaces += &types.interface(head, parameters.trim_end_matches(')'));
        } else if !statement.starts_with('}') {
            let (of, name) = split(statement);
            fields += &format!("        {} :: {name}\n", types.of(of));
        }
    }
    format!("{structs}\n    interface\n{interfaces}    end interface\n")
}

/// The type and the name in a declaration such as `void *data`.
fn split(declaration: &str) -> (&str, &str) {
    let declaration = declaration.trim();
    let (of, name) = declaration.split_at(declaration.rfind([' ', '*']).expect("two words") + 1);
    (of.trim().trim_start_matches("const "), name)
}

/// The Fortran of the header's own types.
#[derive(Default)]
struct Types<'a>(BTreeMap<&'a str, String>);

impl Types<'_> {
    fn of(&self, c: &str) -> String {
        match c {
            "int" | "int32_t" | "int64_t" => format!("integer(c_{c})"),
            "double" => "real(c_double)".to_owned(),
            _ if self.0.contains_key(c) => self.0[c].clone(),
            _ if c.ends_with('*') || c.starts_with("sparsemble_") => "type(c_ptr)".to_owned(),
            _ => panic!("`{c}` has no Fortran type yet"),
        }
    }

    fn interface(&self, head: &str, parameters: &str) -> String {
        let (result, name) = split(head);
        let parameters: Vec<_> =
            parameters.split(',').filter(|&text| text != "void").map(split).collect();
        let names = parameters.iter().map(|(_, name)| *name).collect::<Vec<_>>().join(", ");
        let kind = if result == "void" { "subroutine" } else { "function" };
        let mut lines = vec!["import".to_owned()];
        lines.extend((result != "void").then(|| format!("{} :: {name}", self.of(result))));
        lines.extend(parameters.iter().map(|&(of, name)| match of.strip_suffix(" *") {
            Some("char") => format!("character(kind=c_char), intent(in) :: {name}(*)"),
            Some("void") | None => format!("{}, value :: {name}", self.of(of)),
            Some(target) => format!("{}, optional :: {name}", self.of(target)),
        }));
        let body: String = lines.iter().map(|line| format!("            {line}\n")).collect();
        format!("        {kind} {name}({names}) bind(c)\n{body}        end {kind}\n")
    }
}

/// What one item of a list puts for each of its placeholders.
type Choice<'a> = Vec<(String, &'a str)>;

fn expand(template: &str) -> String {
    let mut lists = BTreeMap::<&str, Vec<Choice<'_>>>::new();
    let (mut text, mut lines) = (String::new(), template.split_inclusive('\n'));
    while let Some(line) = lines.next() {
        let mut words = line.split_whitespace();
        match words.next() {
            Some("!@list") => {
                let mut fields = words.next().expect("a list has a name").split('.');
                let name = fields.next().expect("splitting gives one at least");
                let mut keys = vec![format!("{{{name}}}")];
                keys.extend(fields.map(|field| format!("{{{name}.{field}}}")));
                let items = words.map(|item| keys.iter().cloned().zip(item.split(';')).collect());
                lists.entry(name).or_default().extend(items);
            }
            Some("!@for") => {
                let block: String = lines.by_ref().take_while(|&line| line != "!@end\n").collect();
                let fill = |block: &str, choice: &Choice<'_>| {
                    choice
                        .iter()
                        .fold(block.to_owned(), |text, (key, with)| text.replace(key, with))
                };
                text += &words.rev().fold(block, |block, list| {
                    lists[list].iter().map(|choice| fill(&block, choice)).collect()
                });
            }
            Some("!@") => {}
            _ => text += line,
        }
    }
    text
}
