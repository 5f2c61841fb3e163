//! JSON values that know where they stand in their file, and keep numbers as they are written.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::value::RawValue;

use crate::model::text;
use crate::process::secrets;

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub raw: &'a str,
    start: usize,
}

pub struct Field<'a> {
    pub key: String,
    /// The key in lower case and without separators, so that `dependsOn` is `depends_on`.
    pub name: String,
    pub value: Node<'a>,
}

/// An object's fields, in file order.
pub struct Fields<'a>(pub Vec<Field<'a>>);

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        // Only a full parse bounds the depth and checks each escape.
        serde_json::from_str::<serde_json::Value>(text)?;
        Ok(Self { raw: text, start: 0 }.inner(serde_json::from_str(text)?))
    }

    /// Makes a node of a value that was parsed out of this node's text.
    fn inner(self, value: &'a RawValue) -> Self {
        let raw = value.get();
        Self { raw, start: self.start + (raw.as_ptr().addr() - self.raw.as_ptr().addr()) }
    }

    pub fn span(self) -> Range<usize> {
        self.start..self.start + self.raw.len()
    }

    pub fn is_object(self) -> bool {
        self.raw.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.raw.starts_with('[')
    }

    pub fn is_string(self) -> bool {
        self.raw.starts_with('"')
    }

    pub fn is_null(self) -> bool {
        self.raw == "null"
    }

    /// Names the value's type, for a message.
    pub fn kind(self) -> &'static str {
        match self.raw {
            "null" => "null",
            "true" | "false" => "a boolean",
            _ if self.is_object() => "an object",
            _ if self.is_array() => "a list",
            _ if self.is_string() => "a string",
            _ => "a number",
        }
    }

    /// Returns an object's fields. Any other value has none.
    pub fn fields(self) -> Fields<'a> {
        let mut fields = Vec::new();
        if self.is_object() {
            let map: BTreeMap<String, &RawValue> = serde_json::from_str(self.raw).unwrap_or_default();
            for (key, value) in map {
                let name = key.replace(['_', '-', ' '], "").to_ascii_lowercase();
                fields.push(Field { key, name, value: self.inner(value) });
            }
        }
        fields.sort_by_key(|field| field.value.start);
        Fields(fields)
    }

    /// Returns an array's items. `null` counts as an empty array, and any other value as an array of itself.
    pub fn items(self) -> Vec<Self> {
        if self.is_null() {
            return Vec::new();
        }
        if !self.is_array() {
            return vec![self];
        }
        let items: Vec<&RawValue> = serde_json::from_str(self.raw).unwrap_or_default();
        items.into_iter().map(|item| self.inner(item)).collect()
    }

    /// Returns a number, a boolean or a string that is not blank, as plain text.
    pub fn text(self) -> Option<String> {
        if self.is_object() || self.is_array() || self.is_null() {
            return None;
        }
        if !self.is_string() {
            return Some(self.raw.to_owned());
        }
        let string: String = serde_json::from_str(self.raw).ok()?;
        // The whole file was masked already, but a JSON escape may have hidden a secret from that.
        let plain = text::plain(&secrets::mask(&string)).replace('\u{a0}', " ");
        let trimmed = plain.trim();
        if trimmed.is_empty() { None } else { Some(trimmed.to_owned()) }
    }
}

impl<'a> Fields<'a> {
    /// Returns the fields with these names, in the order of the names.
    pub fn all(&self, names: &[&str]) -> impl Iterator<Item = &Field<'a>> {
        names.iter().filter_map(|name| self.0.iter().find(|field| field.name == *name))
    }

    pub fn get(&self, names: &[&str]) -> Option<&Field<'a>> {
        self.all(names).next()
    }

    pub fn text(&self, names: &[&str]) -> Option<String> {
        self.all(names).find_map(|field| field.value.text())
    }
}
