//! MCP prompts: how to explore a database, and how to answer a question from it.

use rmcp::ErrorData;
use rmcp::model::{
    GetPromptRequestParams, GetPromptResult, Prompt, PromptArgument, PromptMessage, Role,
};

use crate::tools::Arguments;

struct Recipe {
    name: &'static str,
    about: &'static str,
    /// Its name, what it is, and whether it is required.
    argument: (&'static str, &'static str, bool),
    opening: &'static str,
    /// Each with the tool that it needs.
    steps: &'static [(&'static str, &'static str)],
    closing: &'static str,
}

const RECIPES: [Recipe; 2] = [
    Recipe {
        name: "explore_database",
        about: "Get an overview of what the database holds",
        argument: ("topic", "A subject to concentrate on", false),
        opening: "Explore this database and tell me what it holds.",
        steps: &[
            ("get_schema", "Call get_schema for an overview."),
            (
                "search_schema",
                "If that is only a summary, find the central tables with search_schema.",
            ),
            (
                "list_metrics",
                "Call list_metrics for the figures that the business has defined.",
            ),
            (
                "get_sample_data",
                "Look at the few most important tables with get_sample_data.",
            ),
        ],
        closing: "Then describe the main subjects and how they join, and suggest five questions that the data can answer.",
    },
    Recipe {
        name: "answer_question",
        about: "Answer a question from the database",
        argument: ("question", "The question, in any language", true),
        opening: "Answer my question from this database.",
        steps: &[
            (
                "search_schema",
                "Pass the question to search_schema, for its tables and joins.",
            ),
            (
                "query_metric",
                "If a defined metric fits, use query_metric: it is the business's own definition.",
            ),
            (
                "get_table_info",
                "Read the columns that you need with get_table_info; do not guess them.",
            ),
            (
                "get_enum_values",
                "Check the spelling of codes with get_enum_values before filtering on them.",
            ),
            (
                "execute_query",
                "Run the query with execute_query, and let the database aggregate.",
            ),
            ("render_chart", "If a picture helps, call render_chart."),
        ],
        closing: "Answer in my language, show the SQL, and say what you assumed and whether the result was cut.",
    },
];

pub fn list() -> Vec<Prompt> {
    let describe = |recipe: &Recipe| {
        let (name, about, required) = recipe.argument;
        let argument = PromptArgument::new(name)
            .with_description(about)
            .with_required(required);
        Prompt::new(recipe.name, Some(recipe.about), Some(vec![argument]))
    };
    RECIPES.iter().map(describe).collect()
}

pub fn get(
    request: GetPromptRequestParams,
    is_offered: impl Fn(&str) -> bool,
) -> Result<GetPromptResult, ErrorData> {
    let invalid = |message: String| ErrorData::invalid_params(message, None);
    let unknown = || {
        invalid(format!(
            "Unknown prompt {:?}. prompts/list names them.",
            request.name
        ))
    };
    let recipe = RECIPES
        .iter()
        .find(|recipe| recipe.name == request.name)
        .ok_or_else(unknown)?;
    let (name, _, required) = recipe.argument;
    let given = Arguments::from(request.arguments.unwrap_or_default())
        .text(name)
        .map_err(|error| invalid(error.message))?;
    if required && given.is_none() {
        return Err(invalid(format!("The prompt needs the argument `{name}`.")));
    }
    let steps = recipe
        .steps
        .iter()
        .filter(|(tool, _)| is_offered(tool))
        .zip(1..);
    let steps: String = steps
        .map(|((_, step), number)| format!("{number}. {step}\n"))
        .collect();
    let given = given
        .map(|text| format!("\n\nThe {name}: {text}"))
        .unwrap_or_default();
    let text = format!("{}\n\n{steps}\n{}{given}", recipe.opening, recipe.closing);
    Ok(
        GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)])
            .with_description(recipe.about),
    )
}
