//! The faults, the situations worth reaching, and how often each occurred.

use std::collections::BTreeMap;

macro_rules! listed {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { $($(#[$each])* $variant,)* }

        impl $name {
            /// Every one, in the order declared.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
        }
    };
}

listed! {
    /// Something that goes wrong, at a rate that the seed picks.
    Fault {
        Busy,
        Refused,
        LostAnswer,
        LateAnswer,
        LateEcho,
        DroppedSteer,
        FailureBeforeOpening,
        SlowOpening,
        StuckCompaction,
        StalledPipe,
        FailedTurn,
        Exit,
        FailedStart,
        SlowStart,
        FailedInterrupt,
        HungInterrupt,
        FailedKill,
        HistoryMiss,
        FailedSpawn,
        SlowCommand,
        FailedAppend,
        FailedSync,
        Crash,
        Shutdown,
        LostReply,
    }
}

listed! {
    /// Something that a full run must reach, or the invariants say nothing about it.
    Situation {
        HeldForOpener,
        SteerTaken,
        SteerMissedItsTurn,
        SteerOvertaken,
        SteerDroppedByInterrupt,
        StartActedAsSteer,
        OpenerLostToInterrupt,
        LostSendTaken,
        LostSendNotTaken,
        QueuedBehindCompaction,
        RefusedDuringCompaction,
        DroppedDuringCompaction,
        CompactionEndedATurn,
        CompactionTimedOut,
        AutomaticCompaction,
        ContextWithSummary,
        ContextWithSteers,
        AcceptedWithoutEcho,
        UnknownThenAccepted,
        FoundInHistory,
        UnknownResent,
        UnknownDismissed,
        Cancelled,
        RetryOfStoredSend,
        StopBeforeOpening,
        StopOfNamedTurn,
        StopOfEarlierTurn,
        StopEnded,
        StopKilled,
        StopKillUnconfirmed,
        StopWithoutStorage,
        InterruptAfterTheEnd,
        ApprovalAnswered,
        ApprovalAnsweredAgain,
        ApprovalClosed,
        ApprovalWithdrawn,
        DeniedUnwatched,
        AllowedByGrant,
        CallRan,
        CallDeclined,
        CallHeldBack,
        CutCallInContext,
        ThirdRound,
        ClientCommand,
        ModelCommand,
        ProviderCommand,
        CommandStopped,
        CommandKilled,
        CommandLostWithHost,
        CommandLostWithAgent,
        StoppedCallAnswered,
        LateCommandRefused,
        RetryOfStoredCommand,
        TaskCompleted,
        TaskFailed,
        TaskCancelled,
        TaskCutByRestart,
        TaskApprovalAnswered,
        TaskApprovalClosed,
        TaskCommand,
        TaskResultCaughtUp,
        RetryOfStoredTask,
        CrashBetweenEffects,
        PowerLossTookRecords,
        PowerLossUndidAccepted,
        QueueRejectedAtRestart,
        QueueKeptAtRestart,
        ShutdownDuringWork,
        DrainDuringWork,
        TurnContinued,
        AgentTurnContinued,
        ContinuedAfterOutage,
        ContinuationsUsedUp,
        ContinuedOnRequest,
        CutReplyGoesOn,
        CutCallTakenUp,
        CallRepeated,
        CallOutlastedInterrupt,
        SentAgainAfterCut,
        ReleasedWhileWaiting,
        ApprovedAfterPause,
        ApprovalExpired,
        ProviderRetired,
        SessionReleased,
        ResumedFromCursor,
        ResumedFromSnapshot,
        SegmentWritten,
        SegmentChangedByTail,
        ReplayedFromMark,
        ForkedInMidTurn,
    }
}

impl Fault {
    /// Its middle rate, per thousand chances. Those with many chances in a run are rarer.
    pub fn usual_rate(self) -> u32 {
        match self {
            Self::Crash => 3,
            Self::FailedAppend | Self::Exit => 5,
            Self::FailedSync | Self::StalledPipe => 10,
            Self::Shutdown | Self::FailedTurn | Self::FailedSpawn => 20,
            Self::Refused | Self::FailedStart | Self::SlowStart | Self::DroppedSteer => 50,
            Self::Busy | Self::LostAnswer | Self::LateAnswer | Self::LostReply => 120,
            Self::FailureBeforeOpening | Self::SlowOpening | Self::LateEcho => 120,
            Self::FailedInterrupt | Self::HungInterrupt | Self::FailedKill => 150,
            Self::HistoryMiss | Self::StuckCompaction | Self::SlowCommand => 250,
        }
    }
}

/// How often each fault and each situation occurred.
#[derive(Debug, Default)]
pub struct Coverage {
    faults: BTreeMap<Fault, u64>,
    situations: BTreeMap<Situation, u64>,
}

impl Coverage {
    /// Counts a fault.
    pub fn struck(&mut self, fault: Fault) {
        *self.faults.entry(fault).or_default() += 1;
    }

    /// Counts a situation.
    pub fn reached(&mut self, situation: Situation) {
        *self.situations.entry(situation).or_default() += 1;
    }

    /// Adds the counts of other runs.
    pub fn add(&mut self, other: Self) {
        for (fault, count) in other.faults {
            *self.faults.entry(fault).or_default() += count;
        }
        for (situation, count) in other.situations {
            *self.situations.entry(situation).or_default() += count;
        }
    }

    /// Every name with its count, zeros included.
    pub fn counts(&self) -> Vec<(String, u64)> {
        let faults = Fault::ALL.iter().map(|it| (format!("{it:?}"), self.faults.get(it)));
        let situations =
            Situation::ALL.iter().map(|it| (format!("{it:?}"), self.situations.get(it)));
        faults.chain(situations).map(|(name, count)| (name, count.copied().unwrap_or(0))).collect()
    }
}
