//! The library and the program against five real agents, whose model is the scripted server.
//!
//! `cargo xtask real acp` installs each and runs these in a loopback-only network namespace.

mod cases;
mod model;
mod rig;
mod settings;

/// A module of tests for one agent: the cases that all must pass, and then its own.
macro_rules! agent {
    ($module:ident: $agent:ident $(, $own:ident)*) => {
        agent!(@each $module $agent
            a_conversation_goes_on_in_the_next_run
            an_approval_is_given_and_another_declined
            deny_holds_on_stock_settings_or_the_user_is_told
            a_stopped_turn_reaches_the_model_once
            a_stopped_turn_reaches_the_model_once_in_the_same_process
            a_killed_host_leaves_no_command_and_the_next_run_goes_on
            a_wrong_key_is_named
            doctor_notices_a_missing_sign_in
            a_command_is_in_the_history
            a_side_question_changes_nothing
            its_modes_and_commands_are_reached
            $($own)*
        );
    };
    (@each $module:ident $agent:ident $($case:ident)*) => {
        mod $module {$(
            #[test]
            #[ignore = "needs the real agent: run `cargo xtask real acp`"]
            fn $case() {
                super::cases::$case(super::settings::Agent::$agent);
            }
        )*}
    };
}

agent!(gemini: Gemini,
    a_fact_told_to_codex_goes_round_every_kind_of_provider,
    an_mcp_server_is_passed_on,
    an_attached_image_reaches_the_model_and_still_does_after_a_kill,
    an_attached_pdf_reaches_the_model_and_costs_no_image_its_place
);
agent!(claude: Claude,
    an_mcp_server_is_passed_on,
    an_attached_image_reaches_the_model_and_still_does_after_a_kill,
    an_attached_pdf_reaches_the_model_and_costs_no_image_its_place
);
agent!(opencode: OpenCode);
agent!(codex: Codex, a_rate_limit_fails_the_turn);
agent!(qwen: Qwen);
