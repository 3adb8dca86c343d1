//! Builds a host from a profile of `config.toml`, as the `turnkeep` command does, and greets it.
//!
//! The one argument names the profile. Without it, the file's `default_profile` is used.

use turnkeep::config::{Home, Settings};
use turnkeep::{HostBuilder, NewSession, Prompt};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let profile = std::env::args().nth(1);
    println!("{}", greet(&Home::find()?, profile.as_deref()).await?);
    Ok(())
}

async fn greet(home: &Home, profile: Option<&str>) -> Result<String> {
    let settings = Settings::load(home, profile)?;
    let host = HostBuilder::from_settings(home, &settings)?.build();

    let new = NewSession::new().model(settings.model().ok_or("the profile names no model")?);
    let (session, _) = host.create_session(new).await?;
    let reply = host.reply(&session.session_id, Prompt::new("Hello")).await;
    host.shutdown().await;
    Ok(reply?.text)
}

#[cfg(test)]
mod tests {
    use camino::Utf8Path;
    use tempfile::TempDir;
    use turnkeep_testkit::openai::{Reply, ScriptedServer};

    use super::*;

    fn home_with(config: &str) -> (TempDir, Home) {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("config.toml"), config).unwrap();
        let home = Home::at(Utf8Path::from_path(folder.path()).unwrap());
        (folder, home)
    }

    #[tokio::test]
    async fn each_profile_brings_its_model_and_instructions_and_the_home_keeps_the_sessions() {
        let server = ScriptedServer::start().unwrap();
        let url = server.base_url();
        let (folder, home) = home_with(&format!(
            "default_profile = 'sales'
            [profiles.sales]
            base_url = '{url}'
            model = 'small'
            instructions = 'Sell.'
            [profiles.support]
            base_url = '{url}'
            model = 'large'
            instructions = 'Help.'"
        ));
        for (profile, model, instructions) in
            [(None, "small", "Sell."), (Some("support"), "large", "Help.")]
        {
            server.push(Reply::text(["Hi"]));
            assert_eq!(greet(&home, profile).await.unwrap(), "Hi");
            let sent = server.requests().pop().unwrap();
            let request = sent.json();
            assert_eq!(request["model"], model);
            assert!(request["messages"][0]["content"].as_str().unwrap().starts_with(instructions));
        }
        let settings = Settings::load(&home, None).unwrap();
        let restarted = HostBuilder::from_settings(&home, &settings).unwrap().build();
        assert_eq!(restarted.archive().list().await.unwrap().len(), 2);
        assert!(folder.path().join("sessions").is_dir());
    }

    #[test]
    fn a_mistake_comes_with_its_line_and_a_hint() {
        let (_folder, home) = home_with("[profiles.support]\nmodle = 'large'");
        let error = Settings::load(&home, Some("support")).err().unwrap();
        assert!(error.to_string().ends_with("config.toml, line 2: `modle` is not a known key"));
        assert_eq!(error.hint(), Some("did you mean `model`?"));

        let (_folder, home) = home_with("[profiles.support]\nprovider = 'openai'\nmode = 'large'");
        let error = Settings::load(&home, Some("support")).err().unwrap();
        assert_eq!(error.hint(), Some("did you mean `model`?"));
    }
}
