//! The stable reasons that errors carry. docs/reference/errors.md gives the cause and the fix of each.

use serde::{Deserialize, Serialize};

/// The gRPC status codes that Trunkline uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Cancelled = 1,
    InvalidArgument = 3,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Aborted = 10,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
    Unauthenticated = 16,
}

/// Defines `Reason` from a list of each status code's reasons.
macro_rules! reasons {
    ($($code:ident: $($reason:ident),+;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        pub enum Reason {
            $($($reason,)+)*
        }

        impl Reason {
            pub const ALL: &[Self] = &[$($(Self::$reason,)+)*];

            pub fn code(self) -> Code {
                match self {
                    $($(Self::$reason)|+ => Code::$code,)*
                }
            }
        }
    };
}

reasons! {
    Cancelled: Cancelled;
    InvalidArgument:
        MalformedBody, UnknownField, WrongType, FieldRequired, FieldImmutable, InvalidValue, OutOfRange, Duplicate,
        TooLarge, InvalidPrefix, InvalidPeeringSubnet, AddressOutsideSubnet, AsnReserved, InvalidBgpKey,
        CapacityExceedsPort, UnknownReference, OtherOrganization, PrefixConflict,
        IdempotencyKeyReused;
    NotFound: NotFound;
    AlreadyExists: NameTaken, VlanTaken, AlreadyAttached, PrefixTaken, PinTaken;
    PermissionDenied: PermissionDenied;
    ResourceExhausted: QuotaExceeded, NoFreePort, NoDiversePath, PoolExhausted, PartnerCapacityExceeded, RateLimited;
    FailedPrecondition:
        ResourceBusy, ResourceInUse, DeletionProtected, PopClosed, DeviceOutOfService, DeviceRejected, TooLate,
        ClusterPaused, LastAdmin, TicketClosed, NoInventory, NoOtherPath, NotMonitored, NoPatchPanel, SubjectTaken,
        TrunkSuspended, OutageNotAccepted, RemovalNotAccepted, MonthClosed, AgentTooOld, StaleWrite,
        NotSupported, NeverDrained, NoRelocation, OfferClosed, CursorExpired, Unpriced;
    Aborted: ConcurrentChange, LeaseHeld, LeaseLost, DevicesChanged;
    Unimplemented: MethodNotAllowed;
    Internal: Internal;
    Unavailable: Unavailable;
    Unauthenticated: Unauthenticated;
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Reason {
    /// The HTTP status follows from the code, except that HTTP has its own for a failed `If-Match`.
    pub fn http_status(self) -> u16 {
        match self {
            Self::StaleWrite => 412,
            _ => self.code().http_status(),
        }
    }
}

impl Code {
    pub fn http_status(self) -> u16 {
        match self {
            Self::InvalidArgument | Self::FailedPrecondition => 400,
            Self::Unauthenticated => 401,
            Self::PermissionDenied => 403,
            Self::NotFound => 404,
            Self::Unimplemented => 405,
            Self::AlreadyExists | Self::Aborted => 409,
            Self::ResourceExhausted => 429,
            Self::Cancelled => 499,
            Self::Internal => 500,
            Self::Unavailable => 503,
        }
    }
}
