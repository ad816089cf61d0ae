//! Rewords the API's refusals for someone who sees a form's labels, and not a request's fields.

use trunkline_domain::line::shorten_api_names;

use super::{all_forms, form::Form};

/// Replaces each name of a request's field with the label that a form gives it.
pub fn in_form_words(message: &str, form: &Form) -> String {
    let reword = |word: &str| {
        let name = word.trim_end_matches(['.', ',', ':']);
        match label_of(name, form) {
            Some(label) => format!("“{label}”{}", &word[name.len()..]),
            None => word.to_owned(),
        }
    };
    let words: Vec<_> = shorten_api_names(message).split(' ').map(reword).collect();
    words.join(" ")
}

/// Looks in `form` first. A refusal may also name a field that only another form has.
fn label_of(name: &str, form: &Form) -> Option<&'static str> {
    // A field such as `name` is also an ordinary word, so only names in camel case are replaced.
    if !name.contains(|letter: char| letter.is_ascii_uppercase()) {
        return None;
    }
    let wanted = without_indexes(name);
    let mut fields = form.fields().chain(all_forms().flat_map(Form::fields));
    let field = fields.find(|field| without_indexes(field.name) == wanted)?;
    Some(field.label)
}

fn without_indexes(path: &str) -> Vec<&str> {
    path.split(['.', '[', ']'])
        .filter(|step| !step.bytes().all(|byte| byte.is_ascii_digit()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fields_path_becomes_its_label_and_other_words_stay() {
        let form = all_forms().find(|form| form.name == "announce").unwrap();
        let message = "The name 10.0.0.0/8 is at vpcInfo[3].azInfos[1].manualInfo.prefixes[12]. Leave vlanId out.";
        assert_eq!(
            in_form_words(message, form),
            "The name 10.0.0.0/8 is at “Prefixes”. Leave “VLAN” out."
        );
    }
}
