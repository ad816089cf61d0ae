//! What people note about a trunk. None of it reaches a device.

use serde::{Deserialize, Serialize};

use crate::{Faults, Invalid, Reason, label::Description};

const MAX_CONTACTS: usize = 10;
const MAX_NOTES_CHARS: usize = 4000;

/// The records that the tenant sees too. The letter of authorization prints them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Records {
    /// The operator's own reference for the trunk.
    pub circuit_id: Description,
    /// The site's reference for the cross-connect.
    pub cross_connect_id: Description,
    pub contacts: Vec<Description>,
}

impl Records {
    /// Parses the records. `fields` has the names under which their faults are reported.
    pub fn read(
        [circuit_id, cross_connect_id]: [&str; 2],
        contacts: &[String],
        fields: [&str; 3],
        faults: &mut Faults,
    ) -> Self {
        if contacts.len() > MAX_CONTACTS {
            let advice = format!("List at most {MAX_CONTACTS}.");
            faults.add(fields[2], Reason::TooLarge, advice);
        }
        let mut read = |field: &str, text| {
            let line = faults.check(field, Description::one_line(text));
            line.unwrap_or_default()
        };
        let circuit_id = read(fields[0], circuit_id);
        let cross_connect_id = read(fields[1], cross_connect_id);
        let contacts = contacts.iter().take(MAX_CONTACTS).enumerate();
        let contacts = contacts.map(|(i, text)| read(&format!("{}[{i}]", fields[2]), text));
        Self {
            circuit_id,
            cross_connect_id,
            contacts: contacts.filter(|it| !it.as_str().is_empty()).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

pub fn read_staff_notes(text: &str) -> Result<String, Invalid> {
    match text.chars().count() {
        ..=MAX_NOTES_CHARS => Ok(text.to_owned()),
        length => {
            let advice = format!("This has {length} characters. Use at most {MAX_NOTES_CHARS}.");
            Err(Invalid::new(Reason::TooLarge, advice))
        }
    }
}
