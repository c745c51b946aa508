//! A profile's `package.json`, edited so that all else in it stays as its owner wrote it.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstObject, CstObjectProp, CstRootNode};
use serde::Deserialize;
use wasmtime::Result;

const BOM: char = '\u{feff}';

pub struct Manifest {
    pub has_bom: bool,
    root: CstRootNode,
}

/// What is edited. Reading it refuses all that dsh's stricter parser would, and keys that are given twice.
#[derive(Deserialize)]
#[expect(dead_code, reason = "only its shape is checked")]
struct Shape {
    dependencies: Option<serde_json::Map<String, serde_json::Value>>,
    dsh: Option<DshShape>,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "only its shape is checked")]
struct DshShape {
    profile: Option<ProfileShape>,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "only its shape is checked")]
struct ProfileShape {
    bundles: Option<Vec<String>>,
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self> {
        let json = text.strip_prefix(BOM).unwrap_or(text);
        serde_json::from_str::<Shape>(json)?;
        Ok(Self { has_bom: text.starts_with(BOM), root: CstRootNode::parse(json, &ParseOptions::default())? })
    }

    pub fn text(&self) -> String {
        format!("{}{}", String::from_iter(self.has_bom.then_some(BOM)), self.root)
    }

    fn list(&self) -> Option<CstArray> {
        self.root.object_value()?.object_value("dsh")?.object_value("profile")?.array_value("bundles")
    }

    /// The bundles that dsh loads, in order.
    pub fn bundles(&self) -> Vec<String> {
        let elements = self.list().map(|list| list.elements()).unwrap_or_default();
        elements.iter().filter_map(|element| element.as_string_lit()?.decoded_value().ok()).collect()
    }

    pub fn lists(&self, name: &str) -> bool {
        self.bundles().iter().any(|listed| listed == name)
    }

    pub fn add_bundle(&mut self, name: &str) {
        if let Some(list) = self.list().filter(|_| !self.lists(name)) {
            list.append(name.into());
        }
    }

    pub fn remove_bundle(&mut self, name: &str) {
        let elements = self.list().map(|list| list.elements()).unwrap_or_default();
        let named = elements.into_iter().zip(self.bundles()).filter(|(_, listed)| listed == name);
        named.for_each(|(element, _)| element.remove());
    }

    fn dependencies(&self) -> Option<CstObject> {
        self.root.object_value()?.object_value("dependencies")
    }

    fn dependency(&self, name: &str) -> Option<CstObjectProp> {
        self.dependencies()?.get(name)
    }

    /// Where pnpm gets the package from, if pnpm manages it.
    pub fn source_of(&self, name: &str) -> Option<String> {
        self.dependency(name)?.value()?.as_string_lit()?.decoded_value().ok()
    }

    /// Does nothing unless pnpm manages the package.
    pub fn change_source(&mut self, name: &str, source: &str) {
        if let Some(dependency) = self.dependency(name) {
            dependency.set_value(source.into());
        }
    }

    pub fn remove_dependency(&mut self, name: &str) {
        while let Some(dependency) = self.dependency(name) {
            dependency.remove();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_comes_back_byte_for_byte_however_it_was_saved() {
        let pretty = "{\n  \"z\": 1.50,\n  \"dsh\": {\n    \"profile\": {\n      \"bundles\": [\n        \"a\",\n        \"b\"\n      ]\n    }\n  },\n  \"a\": \"\\u00e9 é\"\n}\n";
        let inline =
            r#"{ "dsh": { "profile": { "bundles": ["a", "b"] } }, "big": 123456789012345678901234567890 }"#;
        let padded = r#"{"dsh":{"profile":{"bundles":[ "a", "b" ]}}}"#;
        let minified = r#"{"dsh":{"profile":{"bundles":["a","b"]}}}"#;
        let windows = format!("{BOM}{}", pretty.replace('\n', "\r\n").replace("  ", "\t"));
        for saved in [pretty, inline, padded, minified, &windows] {
            let mut manifest = Manifest::parse(saved).unwrap();
            manifest.add_bundle("new");
            manifest.add_bundle("new");
            let mut manifest = Manifest::parse(&manifest.text()).unwrap();
            assert_eq!(manifest.bundles(), ["a", "b", "new"]);
            manifest.remove_bundle("new");
            assert_eq!(manifest.text(), saved);
        }
    }

    #[test]
    fn a_source_with_backslashes_and_quotes_stays_one_string() {
        let mut manifest = Manifest::parse(r#"{"dependencies":{"a":"1","b":"2"}}"#).unwrap();
        manifest.change_source("a", r#"file:C:\new "x""#);
        manifest.change_source("absent", "file:x");
        assert_eq!(manifest.text(), r#"{"dependencies":{"a":"file:C:\\new \"x\"","b":"2"}}"#);
    }

    #[test]
    fn a_manifest_that_dsh_could_not_use_is_refused() {
        let twice = r#"{"dsh":{},"dsh":{}}"#;
        for text in ["", "[]", "{} // note", r#"{"a":1,}"#, r#"{"dsh":{"profile":{"bundles":"a"}}}"#, twice] {
            assert!(Manifest::parse(text).is_err(), "{text}");
        }
    }
}
