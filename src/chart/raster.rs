//! Sets a chart's text in the system's fonts, which are looked for at the first chart, and makes the PNG.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use resvg::usvg::fontdb::{Database, FaceInfo, Source, Style, Weight};
use resvg::{tiny_skia, usvg};
use skrifa::MetadataProvider;

use crate::model::{Error, Result};

/// Sans-serif families of Linux, Windows and macOS, those with Chinese first.
const PREFERRED: [&str; 11] = [
    "Noto Sans CJK SC",
    "Source Han Sans SC",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "Noto Sans",
    "Arial",
    "Liberation Sans",
    "DejaVu Sans",
];

static INSTALLED: LazyLock<Database> = LazyLock::new(|| {
    let mut fonts = Database::new();
    fonts.load_system_fonts();
    fonts
});

/// The SVG with its font named, and the PNG.
pub fn finish(svg: &str) -> Result<(String, Vec<u8>)> {
    let (fonts, missing) = fonts_for(
        svg.chars()
            .filter(|character| !character.is_whitespace())
            .collect(),
    );
    let unreadable: String = missing
        .iter()
        .filter(|character| character.is_alphanumeric())
        .take(8)
        .collect();
    if !unreadable.is_empty() {
        return Err(Error::setup(format!(
            "No installed font has the characters {unreadable}, so the chart is not drawn. Install one (for Chinese, the package fonts-wqy-microhei or fonts-noto-cjk, or any font file in ~/.fonts) and restart anydb. execute_query still gives the figures."
        )));
    }
    let family = fonts
        .faces()
        .next()
        .and_then(|face| face.families.first())
        .map(|(name, _)| name.replace(['"', '\'', '<', '&'], ""));
    // An emoji that no font has is left out; the words around it still say what the label is.
    let svg = svg.replace(|character| missing.contains(&character), "");
    let svg = svg.replace(
        r#"font-family="sans-serif""#,
        &format!(
            r#"font-family="'{}', sans-serif""#,
            family.unwrap_or_default()
        ),
    );

    let failed = |cause: String| Error::internal(format!("The chart cannot be drawn: {cause}"));
    let resolver = usvg::FontdbResolver::new(move || fonts);
    let resolvers = usvg::Resolvers {
        font: &resolver,
        ..usvg::Resolvers::default()
    };
    let tree = usvg::Tree::from_str(&svg, &usvg::Options::default(), &resolvers)
        .map_err(|error| failed(error.to_string()))?;
    let size = tree.size().to_int_size();
    let mut pixels = tiny_skia::Pixmap::new(size.width(), size.height())
        .ok_or_else(|| failed("it has no size".into()))?;
    resvg::render(
        &tree,
        tiny_skia::Transform::identity(),
        &mut pixels.as_mut(),
    );
    Ok((
        svg,
        pixels
            .encode_png()
            .map_err(|error| failed(error.to_string()))?,
    ))
}

/// The few fonts that between them have the characters, the best first, and the characters that none has.
fn fonts_for(mut missing: BTreeSet<char>) -> (Database, BTreeSet<char>) {
    let rank = |face: &&FaceInfo| {
        let preferred = PREFERRED
            .iter()
            .position(|name| face.families.iter().any(|(family, _)| family == name));
        (
            face.style != Style::Normal,
            preferred.unwrap_or(PREFERRED.len()),
            face.weight.0.abs_diff(Weight::NORMAL.0),
            face.monospaced,
        )
    };
    let mut faces: Vec<_> = INSTALLED.faces().collect();
    faces.sort_by_key(rank);
    let mut chosen = Database::new();
    for face in faces {
        let (Source::File(path), false) = (&face.source, missing.is_empty()) else {
            continue;
        };
        let before = missing.len();
        INSTALLED.with_face_data(face.id, |data, index| {
            // A font of bitmaps, as colour emoji are, would draw nothing here.
            let Some(font) = skrifa::FontRef::from_index(data, index)
                .ok()
                .filter(|font| font.outline_glyphs().format().is_some())
            else {
                return;
            };
            let characters = font.charmap();
            missing.retain(|character| characters.map(*character).is_none());
        });
        if missing.len() < before
            && let Ok(data) = std::fs::read(path)
        {
            chosen.push_face_info(FaceInfo {
                source: Source::Binary(Arc::new(data)),
                ..face.clone()
            });
        }
    }
    (chosen, missing)
}
