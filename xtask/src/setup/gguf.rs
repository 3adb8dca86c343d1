//! Writes GGUF version 3, the model format of llama.cpp.

use std::io::{self, Write};

/// Tensor data starts at multiples of this, which is the format's default.
const ALIGNMENT: usize = 32;

/// A metadata value.
pub enum Field<'a> {
    /// An unsigned integer.
    U32(u32),
    /// A real number.
    F32(f32),
    /// A flag.
    Bool(bool),
    /// A string.
    Text(&'a str),
    /// An array of signed integers.
    Integers(Vec<i32>),
    /// An array of strings.
    Texts(Vec<&'a str>),
}

/// How a tensor's elements are stored, with ggml's number for it.
#[derive(Clone, Copy)]
pub enum Element {
    /// IEEE single precision.
    F32 = 0,
    /// The upper half of that.
    Bf16 = 30,
}

/// A named array of weights.
pub struct Tensor {
    /// The name that llama.cpp looks for.
    pub name: String,
    /// Its dimensions, outermost first.
    pub shape: Vec<usize>,
    /// The type of its elements.
    pub element: Element,
    /// The elements, little-endian and row by row.
    pub data: Vec<u8>,
}

/// Writes a whole file.
pub fn write(out: &mut impl Write, fields: &[(&str, Field)], tensors: &[Tensor]) -> io::Result<()> {
    let mut header = Header(b"GGUF".to_vec());
    header.word(3).size(tensors.len()).size(fields.len());
    for (key, field) in fields {
        header.text(key).field(field);
    }
    let mut offset = 0;
    for tensor in tensors {
        header.text(&tensor.name).word(tensor.shape.len() as u32);
        for dimension in tensor.shape.iter().rev() {
            header.size(*dimension);
        }
        header.word(tensor.element as u32).size(offset);
        offset += tensor.data.len().next_multiple_of(ALIGNMENT);
    }
    for block in [&header.0].into_iter().chain(tensors.iter().map(|tensor| &tensor.data)) {
        out.write_all(block)?;
        out.write_all(&[0; ALIGNMENT][..block.len().next_multiple_of(ALIGNMENT) - block.len()])?;
    }
    Ok(())
}

/// The format's number for each type of metadata.
enum Tag {
    U32 = 4,
    I32 = 5,
    F32 = 6,
    Bool = 7,
    Text = 8,
    Array = 9,
}

struct Header(Vec<u8>);

impl Header {
    fn field(&mut self, field: &Field) -> &mut Self {
        match field {
            Field::U32(value) => self.tag(Tag::U32).word(*value),
            Field::F32(value) => self.tag(Tag::F32).word(value.to_bits()),
            Field::Bool(value) => self.tag(Tag::Bool).bytes(&[u8::from(*value)]),
            Field::Text(value) => self.tag(Tag::Text).text(value),
            Field::Integers(items) => {
                self.tag(Tag::Array).tag(Tag::I32).size(items.len());
                items.iter().fold(self, |header, item| header.bytes(&item.to_le_bytes()))
            }
            Field::Texts(items) => {
                self.tag(Tag::Array).tag(Tag::Text).size(items.len());
                items.iter().fold(self, |header, item| header.text(item))
            }
        }
    }

    fn tag(&mut self, tag: Tag) -> &mut Self {
        self.word(tag as u32)
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.size(text.len()).bytes(text.as_bytes())
    }

    fn word(&mut self, word: u32) -> &mut Self {
        self.bytes(&word.to_le_bytes())
    }

    fn size(&mut self, size: usize) -> &mut Self {
        self.bytes(&(size as u64).to_le_bytes())
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }
}
