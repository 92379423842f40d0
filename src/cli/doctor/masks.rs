//! Checks that each `--mask` names a column, since a misspelt one hides nothing.

use super::{Finding, ProbeTarget, Status};

pub fn check(target: &ProbeTarget) -> Vec<Finding> {
    if target.masks.is_empty() {
        return Vec::new();
    }
    vec![match target
        .source
        .unmatched_masks(&target.tool_call().call, &target.masks)
    {
        Ok(masks) if masks.is_empty() => {
            Finding::new("masks", Status::Ok, "Each mask matches a column.")
        }
        Ok(masks) => Finding::new(
            "masks",
            Status::Warn,
            format!("No known column matches: {}.", masks.join(", ")),
        )
        .fix("Check the spelling: such a mask may hide nothing."),
        Err(error) => Finding::of_error("masks", Status::Warn, &error),
    }]
}
