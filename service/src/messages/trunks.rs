//! Converts between a trunk and its message.

use trunkline_domain::{
    Faults, Reason,
    access::Permission,
    label::Name,
    line::{Capacity, Transceiver},
    resource::{self, Change, Joint, Kind, MAX_LAG_PORTS, Resource, Spec, Trunk},
};
use trunkline_entities::db::cipher::Cipher;
use trunkline_wire::{Int64, cic::*, resource::Header};

use crate::messages::collection::{Collection, View, read_id};

pub struct Trunks;

impl Collection for Trunks {
    const KIND: Kind = Kind::Trunk;
    const IMMUTABLE: &[&str] = &[
        "pointOfPresenceId",
        "singlePortDirectJoint",
        "lagDirectJoint",
        "partnerJointInfo",
    ];
    type Message = TrunkConnection;
    type List = TrunkConnectionList;

    fn show(header: Header, resource: &Resource, view: &View) -> TrunkConnection {
        let mut message = TrunkConnection {
            header,
            deletion_protection: resource.deletion_protection,
            ..Default::default()
        };
        let Some(trunk) = resource.spec.trunk() else {
            return message;
        };
        message.point_of_presence_id = trunk.pop.to_string();
        message.capacity = trunk.capacity.to_string();
        message.diversity_group = trunk
            .diversity_group
            .clone()
            .unwrap_or_default()
            .to_string();
        message.records = show_records(&trunk.records);
        message.relocation = trunk.relocation.as_deref().map(show_relocation);
        message.suspended = trunk.suspension.is_some();
        message.suspension_reason = trunk
            .suspension
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        let access_device_name = trunk
            .placement
            .as_ref()
            .map(|placement| placement.device.to_string())
            .unwrap_or_default();
        let mut port_names: Vec<_> = trunk
            .placement
            .iter()
            .flat_map(|placement| &placement.ports)
            .map(ToString::to_string)
            .collect();
        match &trunk.joint {
            Joint::SinglePort { transceiver } => {
                let transceiver_type = transceiver.api_name();
                let port_name = port_names.pop().unwrap_or_default();
                message.single_port_direct_joint = Some(SinglePortDirectJoint {
                    transceiver_type,
                    port_name,
                    access_device_name,
                });
            }
            Joint::Lag { transceiver, size } => {
                let lag_size = view.as_request.then_some(Int64((*size).into()));
                let lag_allocation_settings = Some(LagAllocationSettings {
                    lag_size,
                    lag_info: Some(LagInfo { port_names }),
                });
                let transceiver_type = transceiver.api_name();
                message.lag_direct_joint = Some(LagDirectJoint {
                    transceiver_type,
                    lag_allocation_settings,
                    access_device_name,
                });
            }
            Joint::Partner {
                partner,
                service_key,
            } => {
                message.partner_joint_info = Some(PartnerJointInfo {
                    partner_id: partner.to_string(),
                    service_key: service_key.clone(),
                });
            }
        }
        message
    }

    fn read(
        message: &TrunkConnection,
        before: Option<&Spec>,
        _: &Cipher,
        faults: &mut Faults,
    ) -> Spec {
        let capacity = faults
            .require(
                "capacity",
                &message.capacity,
                "a capacity such as CAPACITY_1_GBPS",
            )
            .unwrap_or(Capacity::SMALLEST);
        let diversity_group = Name::optional("diversityGroup", &message.diversity_group, faults);
        let records = read_records(
            &message.records.clone().unwrap_or_default(),
            "records.",
            faults,
        );
        Spec::Trunk(match before.and_then(Spec::trunk) {
            Some(before) => Trunk {
                capacity,
                records,
                diversity_group,
                ..before.clone()
            },
            None => {
                let pop = read_id(
                    "pointOfPresenceId",
                    &message.point_of_presence_id,
                    "an id from /cic/v1/pointOfPresences",
                    faults,
                );
                Trunk {
                    diversity_group,
                    records,
                    ..Trunk::new(pop, capacity, read_joint(message, faults))
                }
            }
        })
    }

    /// A tenant may rename, move and delete its trunk. Only support may give ports and capacity.
    fn permission(change: &Change) -> Permission {
        match change {
            Change::Rewire { .. } => Permission::Repair,
            _ if change.only_toggles_link() => Permission::Repair,
            Change::Create { .. } if change.accepted_offer().is_none() => Permission::Provision,
            Change::Update { before, after } if changes_only_tenants_records(before, after) => {
                Permission::Edit
            }
            Change::Update { before, after } if before.spec != after.spec => Permission::Provision,
            _ => Permission::Edit,
        }
    }
}

/// Whether two states of a trunk have the same spec, apart from the records that its tenant may change.
pub(crate) fn changes_only_tenants_records(before: &Resource, after: &Resource) -> bool {
    let [before, after] = [before, after].map(|resource| {
        let mut trunk = resource.spec.trunk()?.clone();
        trunk.records.cross_connect_id = Default::default();
        trunk.records.contacts.clear();
        Some(trunk)
    });
    before == after
}

pub(crate) fn show_records(records: &resource::Records) -> Option<Records> {
    (!records.is_empty()).then(|| Records {
        circuit_id: records.circuit_id.to_string(),
        cross_connect_id: records.cross_connect_id.to_string(),
        contacts: records.contacts.iter().map(ToString::to_string).collect(),
    })
}

/// `parent` comes before the name of a faulty field.
pub(crate) fn read_records(
    message: &Records,
    parent: &str,
    faults: &mut Faults,
) -> resource::Records {
    let fields = ["circuitId", "crossConnectId", "contacts"].map(|name| format!("{parent}{name}"));
    let ids = [&*message.circuit_id, &message.cross_connect_id];
    resource::Records::read(
        ids,
        &message.contacts,
        fields.each_ref().map(String::as_str),
        faults,
    )
}

fn show_relocation(resource::Relocation { joint, placement }: &resource::Relocation) -> Relocation {
    let transceiver = joint.ports().map(|(transceiver, _)| transceiver.api_name());
    Relocation {
        access_device_name: placement.device.to_string(),
        port_names: placement.ports.iter().map(ToString::to_string).collect(),
        transceiver_type: transceiver.unwrap_or_default(),
        lag: matches!(joint, Joint::Lag { .. }),
    }
}

/// Parses the one joint that a request must have.
pub(crate) fn read_joint(message: &TrunkConnection, faults: &mut Faults) -> Joint {
    let mut transceiver = |joint: &str, text: &str| {
        faults
            .check(
                &format!("{joint}.transceiverType"),
                Transceiver::from_api_name(text),
            )
            .unwrap_or(Transceiver::placeholder())
    };
    match (
        &message.single_port_direct_joint,
        &message.lag_direct_joint,
        &message.partner_joint_info,
    ) {
        (Some(single), None, None) => Joint::SinglePort {
            transceiver: transceiver("singlePortDirectJoint", &single.transceiver_type),
        },
        (None, Some(lag), None) => {
            let transceiver = transceiver("lagDirectJoint", &lag.transceiver_type);
            let size = lag
                .lag_allocation_settings
                .as_ref()
                .and_then(|settings| u8::try_from(settings.lag_size?.0).ok());
            let size = size
                .filter(|size| (1..=MAX_LAG_PORTS).contains(size))
                .unwrap_or_else(|| {
                    faults.add(
                        "lagDirectJoint.lagAllocationSettings.lagSize",
                        Reason::OutOfRange,
                        "Give the number of ports, from 1 to 10.",
                    );
                    1
                });
            Joint::Lag { transceiver, size }
        }
        (None, None, Some(joint)) => {
            let partner = read_id(
                "partnerJointInfo.partnerId",
                &joint.partner_id,
                "an id from /cic/v1/partners",
                faults,
            );
            Joint::of_partner(partner)
        }
        (single, lag, partner) => {
            let advice =
                "Give exactly one of singlePortDirectJoint, lagDirectJoint and partnerJointInfo.";
            if single.is_some() || lag.is_some() {
                let field = if partner.is_some() {
                    "partnerJointInfo"
                } else {
                    "lagDirectJoint"
                };
                faults.add(
                    field,
                    Reason::InvalidValue,
                    format!("There is more than one joint. {advice}"),
                );
            } else if !faults.covers("lagDirectJoint") && !faults.covers("partnerJointInfo") {
                faults.add(
                    "singlePortDirectJoint",
                    Reason::FieldRequired,
                    format!("There is no joint. {advice}"),
                );
            }
            Joint::SinglePort {
                transceiver: Transceiver::placeholder(),
            }
        }
    }
}
