//! What an editor sends.

use camino::Utf8PathBuf;
use serde::Deserialize;

use crate::cli::error::CliError;
use crate::client::fresh_input_id;
use crate::protocol::Data;
use crate::protocol::params::LentServer;
use crate::{Attachment, InputId, Mode, Prompt, SessionId};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct About {
    pub session_id: SessionId,
}

#[derive(Deserialize)]
pub struct List {
    pub cwd: Option<Utf8PathBuf>,
    pub cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    pub session_id: SessionId,
    pub config_id: String,
    pub value: String,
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
pub struct PromptParams {
    pub session_id: SessionId,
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
    pub fn prompt(self) -> Result<(InputId, Prompt), CliError> {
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
