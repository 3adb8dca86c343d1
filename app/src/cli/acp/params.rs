//! What an editor sends.

use camino::Utf8PathBuf;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::editor::RpcError;
use super::opening::Opening;
use crate::cli::error::CliError;
use crate::client::fresh_input_id;
use crate::protocol::params::LentServer;
use crate::protocol::{Data, decode_params};
use crate::{Attachment, InputId, Mode, Prompt, SessionId};

pub enum Request {
    Initialize,
    List(List),
    Open(Open, Opening),
    Prompt(SessionId, Box<(InputId, Prompt)>),
    ChooseModel(SessionId, String),
    Cancel(SessionId),
    Close(SessionId),
}

impl Request {
    pub fn read(method: &str, params: Value) -> Result<Self, RpcError> {
        Ok(match method {
            "initialize" => Self::Initialize,
            "session/list" => Self::List(read(params)?),
            "session/new" => Self::Open(read(params)?, Opening::New),
            "session/load" => Self::Open(read(params)?, Opening::Load),
            "session/resume" => Self::Open(read(params)?, Opening::Resume),
            "session/prompt" => {
                let params: PromptParams = read(params)?;
                Self::Prompt(params.session_id.clone(), Box::new(params.prompt()?))
            }
            "session/set_config_option" => {
                let Choice { session_id, config_id, value } = read(params)?;
                if config_id != "model" {
                    return Err(CliError::usage("the only option is `model`").into());
                }
                Self::ChooseModel(session_id, value)
            }
            "session/cancel" => Self::Cancel(read::<About>(params)?.session_id),
            "session/close" => Self::Close(read::<About>(params)?.session_id),
            _ => return Err(RpcError::unknown_method()),
        })
    }
}

fn read<T: DeserializeOwned>(params: Value) -> Result<T, RpcError> {
    Ok(decode_params(params, |_| Ok(()))?.1)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct About {
    session_id: SessionId,
}

#[derive(Deserialize)]
pub struct List {
    pub cwd: Option<Utf8PathBuf>,
    pub cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Choice {
    session_id: SessionId,
    config_id: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Open {
    pub session_id: Option<SessionId>,
    pub cwd: Utf8PathBuf,
    #[serde(default)]
    mcp_servers: Vec<Server>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Server {
    name: String,
    command: Option<String>,
    args: Vec<String>,
    env: Vec<Pair>,
    url: Option<String>,
    headers: Vec<Pair>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PromptParams {
    session_id: SessionId,
    prompt: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text { text: String },
    Image { data: Data },
    ResourceLink { uri: String },
    Resource { resource: Resource },
}

#[derive(Deserialize)]
struct Resource {
    uri: String,
    text: Option<String>,
    blob: Option<Data>,
}

impl Open {
    pub fn servers(&self) -> Vec<LentServer> {
        let map =
            |pairs: &[Pair]| pairs.iter().map(|it| (it.name.clone(), it.value.clone())).collect();
        let lent = self.mcp_servers.iter().map(|it| LentServer {
            name: it.name.clone(),
            command: it.command.clone(),
            args: it.args.clone(),
            env: map(&it.env),
            url: it.url.clone(),
            headers: map(&it.headers),
        });
        lent.collect()
    }
}

impl PromptParams {
    /// A file that the user mentioned is named where they did, and is attached if it was sent.
    fn prompt(self) -> Result<(InputId, Prompt), CliError> {
        let (mut words, mut files) = (String::new(), Vec::new());
        for block in self.prompt {
            let text = match block {
                Block::Text { text } | Block::ResourceLink { uri: text } => text,
                Block::Image { data } => {
                    files.push(Attachment::new(data.0));
                    continue;
                }
                Block::Resource { resource: Resource { uri, text, blob } } => {
                    let bytes = text
                        .map(String::into_bytes)
                        .or(blob.map(|it| it.0))
                        .filter(|it| !it.is_empty());
                    files.extend(bytes.map(|bytes| Ok(Attachment::new(bytes)?.named(&uri))));
                    uri
                }
            };
            let is_apart = words.is_empty()
                || words.ends_with(char::is_whitespace)
                || text.starts_with(char::is_whitespace);
            words.extend([if is_apart { "" } else { " " }, &text]);
        }
        let id = fresh_input_id();
        let mut prompt = Prompt::new(words).mode(Mode::Queue).input_id(id.clone());
        for file in files {
            prompt = prompt.attach(
                file.map_err(|why| CliError::usage(format!("a file of the prompt: {why}")))?,
            );
        }
        Ok((id, prompt))
    }
}
