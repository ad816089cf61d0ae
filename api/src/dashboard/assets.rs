//! The stylesheet, the script and the icon, which are built into the program.

/// Returns an asset's content type and text, or `None` if the path names no asset.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    Some(match path.strip_prefix("/ui/assets/")? {
        "style.css" => ("text/css; charset=utf-8", include_str!("assets/style.css")),
        "app.js" => (
            "text/javascript; charset=utf-8",
            include_str!("assets/app.js"),
        ),
        "icon.svg" => ("image/svg+xml", include_str!("assets/icon.svg")),
        _ => return None,
    })
}
