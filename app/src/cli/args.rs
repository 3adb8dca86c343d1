//! The command line.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use camino::Utf8PathBuf;
use clap::builder::PossibleValue;
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::values::{
    parse_advertised, parse_duration, parse_listen, parse_name, parse_origin, parse_scopes,
    parse_seconds, parse_toolset,
};
use crate::config::{Fallbacks, Overrides, ProviderKind};
use crate::protocol::AccessScope;
use crate::{
    ApprovalId, ApprovalPolicy, Effort, ExecutionId, InputId, Isolation, OnRestart, Params,
    Temperature, Toolset, TopP, TurnId, UserId,
};

/// How much of stdin is read for one prompt: more than any within the limit takes, in any encoding.
pub(super) const PROMPT_BYTES: u64 = 8 << 20;

/// A durable host for AI agent conversations. Without a command, it begins a chat
#[derive(Parser)]
#[command(name = "turnkeep", bin_name = "turnkeep", version)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Option<CliCommand>,
    #[command(flatten)]
    pub session: SessionArgs,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Subcommand)]
pub(super) enum CliCommand {
    /// Send one prompt, and stream the reply to stdout
    Run(RunArgs),
    /// List the sessions, newest first
    Sessions {
        #[command(flatten)]
        list: ListArgs,
        #[command(subcommand)]
        command: Option<SessionsCommand>,
    },
    /// Copy a session, up to a turn or onto another provider, and print the new id
    Fork {
        /// The session's id, or the start of it
        id: String,
        /// Leave out this turn and all after it: its id, or its number from 1
        #[arg(long, value_name = "TURN")]
        before: Option<TurnId>,
    },
    /// Write a session to stdout
    Export {
        /// The session's id, or the start of it
        id: String,
        /// The form to write it in
        #[arg(long, ignore_case = true, default_value = "markdown")]
        format: ExportFormat,
    },
    /// Store a session that was exported as JSON Lines, and print its id
    Import {
        /// The file, or - for stdin
        file: Utf8PathBuf,
    },
    /// Print a session's whole transcript
    Show {
        /// The session's id, or the start of it
        id: String,
        /// Print the session's snapshot as JSON
        #[arg(long)]
        json: bool,
    },
    /// List a session's commands, or print one's output
    History {
        /// The session's id, or the start of it
        id: String,
        /// The command, such as exec_12
        execution: Option<ExecutionId>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the approvals that wait for an answer
    Approvals {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Answer an approval, so that its turn goes on
    Approve(ApproveArgs),
    /// List the provider's models
    Models {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Own sessions while clients come and go, over WebSocket or stdio
    Serve(ServeArgs),
    /// Be an editor's agent, by the Agent Client Protocol on stdio
    Acp,
    /// Print a token for one of a gateway's users, signed with TURNKEEP_JWT_SECRET
    Token(TokenArgs),
    /// Copy stdin to stdout, with secrets masked
    Redact,
    /// Check the configuration, the provider and the stored sessions
    Doctor {
        /// Repair damaged sessions, and keep each original beside its repaired copy
        #[arg(long)]
        repair: bool,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Args, Default, PartialEq)]
pub(super) struct ListArgs {
    /// Only those with these words in their title, messages or replies
    #[arg(long, value_name = "WORDS", num_args = 1..)]
    pub search: Vec<String>,
    /// Only those that work in this folder
    #[arg(long, value_name = "FOLDER", alias = "folder")]
    pub cwd: Option<Utf8PathBuf>,
    /// Only those that this kind of client began, such as repl, run or api
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum ExportFormat {
    /// For people, with long output folded
    #[value(alias = "md")]
    Markdown,
    /// Everything, for `turnkeep import`
    Jsonl,
}

#[derive(Subcommand)]
pub(super) enum SessionsCommand {
    /// Remove a session, or all that are a user's or are old
    Delete(DeleteArgs),
}

#[derive(Args)]
#[group(required = true, multiple = true)]
pub(super) struct DeleteArgs {
    /// The session's id, or the start of it
    #[arg(conflicts_with_all = ["owner", "older_than"])]
    pub id: Option<String>,
    /// All that is stored of this user
    #[arg(long, value_name = "NAME")]
    pub owner: Option<UserId>,
    /// All that has not changed for this long, such as 30d
    #[arg(long, value_name = "AGE", value_parser = parse_duration)]
    pub older_than: Option<Duration>,
}

#[derive(Args)]
pub(super) struct TokenArgs {
    /// The user, who owns the sessions that they create
    #[arg(long, value_name = "NAME")]
    pub user: UserId,
    /// Any of read, chat, approve, configure, shell and all. The default is the first three
    #[arg(long, value_name = "WORDS", num_args = 1.., value_parser = parse_scopes)]
    pub scope: Vec<Vec<AccessScope>>,
    /// The only profiles that they may use
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = parse_name)]
    pub profiles: Option<Vec<String>>,
    /// For how long it is good, such as 15m or 7d
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = parse_duration)]
    pub expires: Duration,
}

#[derive(Args, Default)]
pub(super) struct SessionArgs {
    /// Continue this folder's latest session
    #[arg(short = 'c', long = "continue", conflicts_with = "session")]
    pub continue_latest: bool,
    /// Continue this session
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// A new session's system prompt, or @FILE for a file's text. It follows the profile's
    #[arg(long, value_name = "TEXT")]
    pub system: Option<String>,
}

#[derive(Args)]
pub(super) struct RunArgs {
    /// The prompt. Without one, it is read from stdin
    pub prompt: Option<OsString>,
    /// Add stdin to the prompt
    #[arg(value_name = "-")]
    pub stdin: Option<String>,
    #[command(flatten)]
    pub session: SessionArgs,
    /// Send at most once under this id; a repeat prints the stored reply
    #[arg(long, value_name = "ID")]
    pub input_id: Option<InputId>,
    /// Finish the job under --input-id: continue a cut or failed turn, or resend what never arrived
    #[arg(long, requires = "input_id")]
    pub retry: bool,
    /// Print one JSON event per line, ending with `run.result`
    #[arg(long)]
    pub json: bool,
    /// Send this image, PDF or text file with the prompt. May be repeated
    #[arg(long, value_name = "FILE")]
    pub attach: Vec<Utf8PathBuf>,
    /// Print only an answer that fits the JSON Schema in this file, or fail
    #[arg(long, value_name = "FILE")]
    pub schema: Option<Utf8PathBuf>,
    /// Print only the last answer, without the talk between tool calls
    #[arg(long = "final")]
    pub only_final: bool,
    /// Stop the turn after this long, and exit with 124
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, allow_negative_numbers = true)]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
pub(super) struct ApproveArgs {
    /// The session's id, or the start of it
    #[arg(value_name = "SESSION")]
    pub id: String,
    /// The approval, if more than one waits
    pub approval: Option<ApprovalId>,
    /// Decline it
    #[arg(long)]
    pub deny: bool,
}

#[derive(Args)]
pub(super) struct ServeArgs {
    /// The address. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7437", value_parser = parse_listen)]
    pub listen: SocketAddr,
    /// Allow an address beyond loopback. Put TLS in front of it
    #[arg(long)]
    pub allow_remote: bool,
    /// Let in web pages from this origin. May be repeated
    #[arg(long, value_name = "ORIGIN", value_parser = parse_origin)]
    pub allow_origin: Vec<String>,
    /// On SIGTERM, start nothing new and give running replies and calls this long to finish
    #[arg(long, value_name = "SECONDS")]
    pub drain: Option<u32>,
    /// Refuse to start a turn while this many are running
    #[arg(long, value_name = "NUMBER", default_value = "10000")]
    pub max_turns: NonZeroUsize,
    /// Refuse new work while this much memory is in use. The default is 80% of what there is
    #[arg(long, value_name = "MIB")]
    pub max_memory: Option<NonZeroU32>,
    /// Serve these profiles of config.toml too
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = parse_name)]
    pub profiles: Vec<String>,
    /// Let nobody reach the machine, not even the admin
    #[arg(long)]
    pub no_shell: bool,
    /// Where the other gateways of the database reach this one. The default follows from --listen
    #[arg(long, value_name = "HOST:PORT", value_parser = parse_advertised)]
    pub advertise: Option<String>,
    /// The form of the log
    #[arg(long, ignore_case = true, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// Open the web page in a browser, signed in as the admin
    #[cfg(feature = "ui")]
    #[arg(long, conflicts_with = "stdio")]
    pub open: bool,
    /// Serve one client on stdin and stdout, one JSON message per line
    #[arg(long, conflicts_with_all = ["listen", "allow_remote", "allow_origin", "advertise"])]
    pub stdio: bool,
    #[command(flatten)]
    pub shares: ShareArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Each user's share")]
pub(super) struct ShareArgs {
    /// Running turns and side agents
    #[arg(long, value_name = "NUMBER", default_value = "8")]
    pub max_user_turns: NonZeroUsize,
    /// Connections
    #[arg(long, value_name = "NUMBER", default_value = "32")]
    pub max_user_connections: NonZeroUsize,
    /// Sessions that they watch
    #[arg(long, value_name = "NUMBER", default_value = "256")]
    pub max_user_subscriptions: NonZeroUsize,
    /// Requests a minute
    #[arg(long, value_name = "NUMBER", default_value = "600")]
    pub max_user_requests_per_minute: NonZeroU32,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum LogFormat {
    /// Lines in the home's log file
    Text,
    /// One JSON object per line, on stderr
    Json,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Provider options")]
pub(super) struct Options {
    /// The kind of provider
    #[arg(long, global = true, ignore_case = true)]
    pub provider: Option<ProviderKind>,
    /// The model. Without one, the server's only model or the agent's default is used
    #[arg(short, long, global = true)]
    pub model: Option<String>,
    /// How freely the model chooses its words, from 0 to 2
    #[arg(long, global = true, value_name = "NUMBER", allow_negative_numbers = true)]
    pub temperature: Option<Temperature>,
    /// The share of the likeliest tokens that it chooses among, from 0 to 1
    #[arg(long, global = true, value_name = "NUMBER", allow_negative_numbers = true)]
    pub top_p: Option<TopP>,
    /// The most tokens in one reply
    #[arg(long, global = true, value_name = "NUMBER")]
    pub max_output_tokens: Option<NonZeroU32>,
    /// How hard it reasons: none, minimal, low, medium, high, xhigh or max
    #[arg(long, global = true, value_name = "LEVEL")]
    pub effort: Option<Effort>,
    /// Make the session forget the parameters that it was given, before any new ones apply
    #[arg(long, global = true)]
    pub default_params: bool,
    /// Fail a turn once this many of its replies have called tools. The default is 100
    #[arg(long, global = true, value_name = "N")]
    pub max_rounds: Option<NonZeroU32>,
    /// The server, such as http://localhost:8080/v1
    #[arg(long, global = true, value_name = "URL", verbatim_doc_comment)]
    #[allow(rustdoc::bare_urls, reason = "this is help text")]
    pub base_url: Option<String>,
    /// The Codex program or the ACP agent, and its arguments, split as a shell would but run without one
    #[arg(long, global = true, value_name = "COMMAND")]
    pub provider_command: Option<String>,
    /// How to answer approvals
    #[arg(long, global = true, ignore_case = true, value_name = "POLICY")]
    pub approve: Option<Approve>,
    /// What becomes of work that a crash or a shutdown left. The default is reject, or deliver for `serve`
    #[arg(long, global = true, ignore_case = true, value_name = "CHOICE")]
    pub on_restart: Option<Restart>,
    /// Offer the model no tools, as for one that cannot take them
    #[arg(long, global = true)]
    pub no_tools: bool,
    /// The built-in tools of a new session: terminal, files, or both
    #[arg(long, global = true, ignore_case = true, value_name = "SETS", value_delimiter = ',', conflicts_with = "no_tools", value_parser = parse_toolset)]
    pub tools: Option<Vec<Toolset>>,
    /// Run the model's commands in a sandbox. The session remembers it
    #[arg(long, global = true, ignore_case = true, value_name = "LEVEL")]
    pub isolation: Option<Isolate>,
    /// Use the MCP servers in this JSON file. May be repeated
    #[arg(long, global = true, value_name = "FILE", conflicts_with = "no_tools")]
    pub mcp_config: Vec<Utf8PathBuf>,
    /// Tell a new session's model nothing of the folder, the system and AGENTS.md
    #[arg(long, global = true)]
    pub no_project_context: bool,
    /// A profile of config.toml
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// Keep sessions in PostgreSQL. TURNKEEP_STORE does the same, and keeps a password out of `ps`
    #[arg(long, global = true, value_name = "URL")]
    pub store: Option<String>,
    /// Go through the running `turnkeep serve`, so that a turn outlives this client
    #[arg(long, global = true)]
    pub connect: bool,
    /// Whether `demo` stands in when nothing is configured.
    #[arg(skip)]
    pub allows_demo: bool,
    #[arg(skip)]
    pub fallbacks: Fallbacks,
}

impl Options {
    /// Those that still hold when the REPL goes to another session.
    pub fn for_any_session(&self) -> Self {
        let Self { approve, on_restart, max_rounds, connect, isolation, mcp_config, .. } =
            self.clone();
        Self { approve, on_restart, max_rounds, connect, isolation, mcp_config, ..Self::default() }
    }

    pub fn overrides(&self) -> Overrides {
        let mut params = Params::default();
        (params.temperature, params.top_p) = (self.temperature, self.top_p);
        (params.max_output_tokens, params.effort) = (self.max_output_tokens, self.effort);
        Overrides {
            params,
            max_rounds: self.max_rounds,
            profile: self.profile.clone(),
            provider: self.provider,
            model: self.model.as_deref().map(|model| model.trim().to_owned()),
            base_url: self.base_url.clone(),
            provider_command: self.provider_command.clone(),
            approve: self.approve.map(Into::into),
            on_restart: self.on_restart.map(Into::into),
            toolsets: self.no_tools.then(Vec::new).or(self.tools.clone()),
            isolation: self.isolation.map(Into::into),
            mcp_files: self.mcp_config.clone(),
            no_project_context: self.no_project_context,
            fallbacks: self.fallbacks,
            allows_demo: self.allows_demo,
        }
    }
}

impl ValueEnum for ProviderKind {
    fn value_variants<'a>() -> &'a [Self] {
        Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()).help(match self {
            Self::Openai => "Any server with the OpenAI Chat Completions API",
            Self::OpenaiResponses => "Any server with the OpenAI Responses API",
            Self::Anthropic => "Any server with Anthropic's Messages API",
            Self::Codex => "OpenAI's Codex, through `codex app-server`",
            Self::Acp => {
                "Any agent that speaks the Agent Client Protocol, named by --provider-command"
            }
            Self::Demo => "An offline script, for trying turnkeep out",
        }))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Approve {
    /// Ask on the terminal, and decline without one
    Ask,
    /// Allow everything
    Allow,
    /// Decline everything
    Deny,
    /// Ask on the terminal, and without one leave it for `turnkeep approve`
    Wait,
    /// Edit files and run commands in a sandbox unasked, and ask about the rest
    Auto,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Isolate {
    /// No sandbox
    None,
    /// They can write only a temporary folder, and have no network
    ReadOnly,
    /// They can also write the working folder
    Workspace,
}

impl From<Isolate> for Isolation {
    fn from(isolate: Isolate) -> Self {
        match isolate {
            Isolate::None => Self::None,
            Isolate::ReadOnly => Self::ReadOnly,
            Isolate::Workspace => Self::Workspace,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Restart {
    /// End a cut turn, and reject queued messages
    Reject,
    /// End a cut turn, and deliver queued messages
    Deliver,
    /// Go on with a cut turn, and deliver queued messages
    Continue,
}

impl From<Restart> for OnRestart {
    fn from(restart: Restart) -> Self {
        match restart {
            Restart::Reject => Self::Reject,
            Restart::Deliver => Self::Deliver,
            Restart::Continue => Self::Continue,
        }
    }
}

impl From<Approve> for ApprovalPolicy {
    fn from(approve: Approve) -> Self {
        match approve {
            Approve::Ask => Self::Ask,
            Approve::Allow => Self::Allow,
            Approve::Deny => Self::Deny,
            Approve::Wait => Self::Wait,
            Approve::Auto => Self::Auto,
        }
    }
}
