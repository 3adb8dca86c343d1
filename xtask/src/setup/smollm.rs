//! Converts SmolLM2, as its makers publish it, to GGUF with no loss of precision.

use std::fs::{self, File};

use camino::Utf8Path;
use serde_json::Value;

use super::gguf::{self, Element, Field, Tensor};
use crate::error::{Context, Result};

/// The files of the model's repository that [`convert`] reads.
pub const SOURCE_FILES: [&str; 4] =
    ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"];

const NORMAL_TOKEN: i32 = 1;
const CONTROL_TOKEN: i32 = 3;

/// Reads [`SOURCE_FILES`] from `folder` and writes the model to `output`.
pub fn convert(folder: &Utf8Path, output: &Utf8Path) -> Result {
    let [config, tokenizer, chat, weights] =
        SOURCE_FILES.map(|name| fs::read(folder.join(name)).context(format!("cannot read {name}")));
    let parse = |json: Vec<u8>| serde_json::from_slice(&json).context("a model file is not JSON");
    let (config, tokenizer, chat) = (parse(config?)?, parse(tokenizer?)?, parse(chat?)?);

    let head_size = head_size(&config).context("config.json gives no size of attention heads")?;
    let mut fields = architecture(&config, head_size).context("config.json lacks a field")?;
    fields.extend(vocabulary(&tokenizer, &chat).context("the tokenizer's files lack a field")?);
    let tensors = tensors(&weights?, head_size as usize)?;
    File::create(output)
        .and_then(|mut file| {
            gguf::write(&mut file, &fields, &tensors).and_then(|()| file.sync_all())
        })
        .context(format!("cannot write {output}"))
}

fn head_size(config: &Value) -> Option<u32> {
    integer(&config["hidden_size"])?.checked_div(integer(&config["num_attention_heads"])?)
}

fn integer(json: &Value) -> Option<u32> {
    json.as_u64()?.try_into().ok()
}

fn architecture(config: &Value, head_size: u32) -> Option<Vec<(&'static str, Field<'_>)>> {
    let whole = |key: &str| integer(&config[key]).map(Field::U32);
    let real = |key: &str| config[key].as_f64().map(|value| Field::F32(value as f32));
    Some(vec![
        ("general.architecture", Field::Text("llama")),
        ("llama.attention.head_count", whole("num_attention_heads")?),
        ("llama.attention.head_count_kv", whole("num_key_value_heads")?),
        ("llama.attention.layer_norm_rms_epsilon", real("rms_norm_eps")?),
        ("llama.block_count", whole("num_hidden_layers")?),
        ("llama.context_length", whole("max_position_embeddings")?),
        ("llama.embedding_length", whole("hidden_size")?),
        ("llama.feed_forward_length", whole("intermediate_size")?),
        ("llama.rope.dimension_count", Field::U32(head_size)),
        ("llama.rope.freq_base", real("rope_theta")?),
        ("tokenizer.ggml.bos_token_id", whole("bos_token_id")?),
        ("tokenizer.ggml.eos_token_id", whole("eos_token_id")?),
    ])
}

fn vocabulary<'a>(tokenizer: &'a Value, chat: &'a Value) -> Option<Vec<(&'static str, Field<'a>)>> {
    let ids = tokenizer["model"]["vocab"].as_object()?;
    let mut tokens = vec![""; ids.len()];
    for (token, id) in ids {
        *tokens.get_mut(integer(id)? as usize)? = token;
    }
    let mut kinds = vec![NORMAL_TOKEN; ids.len()];
    for added in tokenizer["added_tokens"].as_array()? {
        *kinds.get_mut(integer(&added["id"])? as usize)? = CONTROL_TOKEN;
    }
    let merges = tokenizer["model"]["merges"].as_array()?.iter().map(Value::as_str);
    Some(vec![
        ("tokenizer.chat_template", Field::Text(chat["chat_template"].as_str()?)),
        ("tokenizer.ggml.add_bos_token", Field::Bool(false)),
        ("tokenizer.ggml.merges", Field::Texts(merges.collect::<Option<_>>()?)),
        ("tokenizer.ggml.model", Field::Text("gpt2")),
        ("tokenizer.ggml.pre", Field::Text("smollm")),
        ("tokenizer.ggml.token_type", Field::Integers(kinds)),
        ("tokenizer.ggml.tokens", Field::Texts(tokens)),
    ])
}

/// A safetensors file is the length of a JSON index, that index, and the data.
fn tensors(file: &[u8], head_size: usize) -> Result<Vec<Tensor>> {
    let (index, data) = file
        .split_first_chunk()
        .and_then(|(length, rest)| rest.split_at_checked(u64::from_le_bytes(*length) as usize))
        .context("model.safetensors is cut short")?;
    let index: serde_json::Map<String, Value> =
        serde_json::from_slice(index).context("model.safetensors has no index")?;
    let entries = index.iter().filter(|(name, _)| *name != "__metadata__");
    entries
        .map(|(name, entry)| {
            tensor(name, entry, data, head_size)
                .context(format!("{name} is not a whole BF16 tensor of a Llama model"))
        })
        .collect()
}

fn tensor(source_name: &str, entry: &Value, data: &[u8], head_size: usize) -> Option<Tensor> {
    let name = gguf_name(source_name).filter(|_| entry["dtype"] == "BF16")?;
    let shape: Vec<usize> = serde_json::from_value(entry["shape"].clone()).ok()?;
    let (start, end) = serde_json::from_value(entry["data_offsets"].clone()).ok()?;
    let bytes = data.get(start..end)?;
    let (element, data) = match shape[..] {
        // llama.cpp takes the norms in single precision only.
        [_] => {
            (Element::F32, bytes.as_chunks().0.iter().flat_map(|&[a, b]| [0, 0, a, b]).collect())
        }
        [_, columns] if name.contains(".attn_q.") || name.contains(".attn_k.") => {
            (Element::Bf16, interleave_halves(bytes, columns * size_of::<u16>(), head_size))
        }
        _ => (Element::Bf16, bytes.to_vec()),
    };
    Some(Tensor { name, shape, element, data })
}

fn gguf_name(source_name: &str) -> Option<String> {
    let path = source_name.strip_prefix("model.")?.strip_suffix(".weight")?;
    let (layer, part) = match path {
        "embed_tokens" => return Some("token_embd.weight".into()),
        "norm" => return Some("output_norm.weight".into()),
        _ => path.strip_prefix("layers.")?.split_once('.')?,
    };
    let part = match part {
        "input_layernorm" => "attn_norm",
        "mlp.down_proj" => "ffn_down",
        "mlp.gate_proj" => "ffn_gate",
        "mlp.up_proj" => "ffn_up",
        "post_attention_layernorm" => "ffn_norm",
        "self_attn.k_proj" => "attn_k",
        "self_attn.o_proj" => "attn_output",
        "self_attn.q_proj" => "attn_q",
        "self_attn.v_proj" => "attn_v",
        _ => return None,
    };
    Some(format!("blk.{layer}.{part}.weight"))
}

/// Rotary embeddings turn pairs of rows. The source pairs a head's first half with its second;
/// llama.cpp pairs neighbours.
fn interleave_halves(matrix: &[u8], row_bytes: usize, head_rows: usize) -> Vec<u8> {
    let mut interleaved = Vec::with_capacity(matrix.len());
    for head in matrix.chunks(row_bytes * head_rows) {
        let (first, second) = head.split_at(head.len() / 2);
        for (a, b) in first.chunks(row_bytes).zip(second.chunks(row_bytes)) {
            interleaved.extend_from_slice(a);
            interleaved.extend_from_slice(b);
        }
    }
    interleaved
}

#[cfg(test)]
mod tests {
    use super::*;

    fn safetensors(name: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let end = data.len();
        let index =
            format!(r#"{{"{name}":{{"dtype":"BF16","shape":{shape},"data_offsets":[0,{end}]}}}}"#);
        [&(index.len() as u64).to_le_bytes(), index.as_bytes(), data].concat()
    }

    #[test]
    fn query_rows_are_interleaved_within_each_head() {
        let file =
            safetensors("model.layers.7.self_attn.q_proj.weight", "[8,1]", b"aabbccddAABBCCDD");
        let tensors = tensors(&file, 4).unwrap();
        assert_eq!(tensors[0].name, "blk.7.attn_q.weight");
        assert_eq!(tensors[0].data, b"aaccbbddAACCBBDD");
    }

    #[test]
    fn norms_are_widened_exactly() {
        let single = 1.5_f32.to_le_bytes();
        let file = safetensors("model.norm.weight", "[1]", &single[2..]);
        assert_eq!(tensors(&file, 4).unwrap()[0].data, single);
    }

    #[test]
    fn a_download_cut_anywhere_is_an_error() {
        let file = safetensors("model.norm.weight", "[2]", b"aabb");
        for length in 0..file.len() {
            assert!(tensors(&file[..length], 4).is_err(), "cut at {length}");
        }
    }
}
