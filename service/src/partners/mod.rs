//! What a partner sees and does: its joints, and its offers to tenants. It sees nothing of a tenant's
//! connections, and nothing of another partner.

pub mod joints;
pub mod offers;
