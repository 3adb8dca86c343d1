//! One key of a TOML table, read as the type that it should have.

use clap::ValueEnum;
use toml::de::{DeTable, DeValue};

pub(super) struct Field<'a> {
    /// As it is written.
    pub name: &'a str,
    /// In lower case.
    pub key: String,
    offset: usize,
    value: &'a DeValue<'a>,
}

pub(super) struct Mistake {
    pub offset: usize,
    pub cause: String,
    pub hint: Option<String>,
}

/// A table's fields, in the order of the file.
pub(super) fn fields<'a>(table: &'a DeTable<'a>) -> Result<Vec<Field<'a>>, Mistake> {
    let mut fields: Vec<Field<'a>> = Vec::new();
    for (name, value) in table {
        let (offset, name, value) = (name.span().start, name.get_ref().trim(), value.get_ref());
        let field = Field { name, key: name.to_lowercase(), offset, value };
        if fields.iter().any(|earlier| earlier.key == field.key) {
            return Err(field.mistake("is given twice, in different spellings"));
        }
        fields.push(field);
    }
    fields.sort_by_key(|field| field.offset);
    Ok(fields)
}

/// The nearest of `known` to a mistyped name, or all of them.
pub(super) fn suggest(typed: &str, known: &[&str]) -> String {
    let distances = known.iter().map(|name| (strsim::damerau_levenshtein(typed, name), name));
    match distances.min() {
        Some((0..=2, nearest)) => format!("did you mean `{nearest}`?"),
        _ => format!("use one of: {}", known.join(", ")),
    }
}

impl<'a> Field<'a> {
    pub fn table(&self) -> Result<Vec<Self>, Mistake> {
        fields(self.value.as_table().ok_or_else(|| self.mistake("must be a table"))?)
    }

    pub fn list(&self) -> Result<Vec<Self>, Mistake> {
        let items =
            self.value.as_array().ok_or_else(|| self.mistake("must be a list in brackets"))?;
        Ok(items
            .iter()
            .map(|item| Self { key: self.key.clone(), value: item.get_ref(), ..*self })
            .collect())
    }

    pub fn switch(&self) -> Result<bool, Mistake> {
        let spelled = || self.value.as_str()?.trim().to_lowercase().parse().ok();
        self.value.as_bool().or_else(spelled).ok_or_else(|| self.mistake("must be true or false"))
    }

    pub fn text(&self) -> Result<&'a str, Mistake> {
        self.value.as_str().ok_or_else(|| self.mistake("must be a string in quotes"))
    }

    pub fn word(&self) -> Result<String, Mistake> {
        match self.text()?.trim() {
            "" => Err(self.mistake("is blank")),
            word => Ok(word.to_owned()),
        }
    }

    pub fn variable_name(&self) -> Result<String, Mistake> {
        let name = self.word()?;
        if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Ok(name);
        }
        Err(self.mistake("must be the name of an environment variable, not a key or `$NAME`"))
    }

    pub fn choice<T: ValueEnum>(&self) -> Result<T, Mistake> {
        let word = self.word()?.to_lowercase();
        T::from_str(&word, true).map_err(|_| {
            let values: Vec<_> =
                T::value_variants().iter().filter_map(T::to_possible_value).collect();
            let names: Vec<&str> = values.iter().map(|value| value.get_name()).collect();
            self.mistake("has an unknown value").hint(suggest(&word, &names))
        })
    }

    pub fn count(&self) -> Result<u64, Mistake> {
        let number = match self.value {
            DeValue::Integer(number) => u32::from_str_radix(number.as_str(), number.radix()).ok(),
            DeValue::String(digits) => digits.trim().parse().ok(),
            _ => None,
        };
        let count = number.filter(|number| *number > 0).map(u64::from);
        count.ok_or_else(|| self.mistake("must be a whole number from 1 to 4294967295"))
    }

    pub fn unknown(&self, known: &[&str]) -> Mistake {
        self.mistake("is not a known key").hint(suggest(&self.key, known))
    }

    pub fn mistake(&self, predicate: &str) -> Mistake {
        Mistake { offset: self.offset, cause: format!("`{}` {predicate}", self.name), hint: None }
    }
}

impl Mistake {
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}
