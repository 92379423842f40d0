//! For each term, the tables that have it, in which field and how strongly.

use std::collections::HashMap;
use std::rc::Rc;

use super::glossary::Glossary;
use super::shards::families;
use super::vocabulary::{TermId, Vocabulary};
use super::words::{Piece, WHOLE_NAME, pieces, terms};
use crate::schema::joins::JoinGraph;
use crate::schema::{Outline, OutlineColumn};

const MOST_REMEMBERED: usize = 25_000;
/// A longer comment is prose about a thing. A shorter one is its name, as Chinese comments are.
const LONGEST_LABEL: usize = 24;
/// Prose is indexed only this far: its start says what a thing is.
const LONGEST_PROSE: usize = 400;

/// BM25's k1: how soon further mentions stop adding.
const SATURATION: f32 = 0.5;
/// BM25's b: how much less a mention counts in a wide table.
const WIDTH_PENALTY: f32 = 0.5;

/// Words that the operator has for a table and its columns, beside the catalog's.
#[derive(Debug, Default)]
pub struct Synonyms {
    pub table: Vec<String>,
    pub columns: HashMap<String, Vec<String>>,
}

/// Each strength runs from 0 to 255.
#[derive(Clone, Copy)]
pub(super) struct Posting {
    pub table: u32,
    /// The part of the table's name or label that the term accounts for.
    pub title: u8,
    /// In the names and labels of its columns.
    pub columns: u8,
    /// In longer comments.
    pub prose: u8,
}

pub(super) struct Schema {
    pub size: usize,
    /// Each with the part of the schema's name that it accounts for.
    pub terms: Vec<(TermId, f32)>,
}

/// Tables are known by their position in `tables`.
pub struct SearchIndex {
    pub tables: Vec<Outline>,
    pub graph: JoinGraph,
    pub(crate) glossary: Glossary,
    pub(super) synonyms: HashMap<usize, Synonyms>,
    pub(super) vocabulary: Vocabulary,
    pub(super) postings: Vec<Vec<Posting>>,
    pub(super) schemas: Vec<Schema>,
    pub(super) schema_of: Vec<u32>,
    pub(super) neighbours: Vec<Vec<u32>>,
    /// Shards, by the last of them, which stands for all.
    pub(super) families: HashMap<usize, Vec<usize>>,
    /// For each table, the one that stands for it.
    pub(super) head: Vec<usize>,
}

/// Remembers how it cut recent texts, since most recur.
#[derive(Default)]
struct Analyzer<'a> {
    vocabulary: Vocabulary,
    seen: HashMap<&'a str, Rc<[(TermId, f32)]>>,
}

impl<'a> Analyzer<'a> {
    fn terms(&mut self, text: &'a str) -> Rc<[(TermId, f32)]> {
        if self.seen.len() == MOST_REMEMBERED {
            self.seen.clear();
        }
        let cut = || {
            let text = &text[..text.floor_char_boundary(LONGEST_PROSE)];
            let terms = terms(text).into_iter();
            terms
                .map(|(term, share)| (self.vocabulary.add(&term), share))
                .collect()
        };
        self.seen.entry(text).or_insert_with(cut).clone()
    }

    /// What a table and the shards that it stands for say of each term.
    fn mentions(
        &mut self,
        table: &'a Outline,
        names: &[&'a str],
        synonyms: Option<&'a Synonyms>,
    ) -> HashMap<TermId, Mentions> {
        let mut mentions = HashMap::<TermId, Mentions>::new();
        let described = synonyms
            .iter()
            .flat_map(|words| &words.table)
            .chain(&table.entry.comment);
        for title in names.iter().copied().chain(described.map(String::as_str)) {
            let mut terms = self.terms(title).to_vec();
            for character in single_characters(title) {
                terms.push((self.vocabulary.add(&character), 0.1));
            }
            for (term, share) in terms {
                let best = &mut mentions.entry(term).or_default().title_share;
                *best = best.max(share);
            }
        }
        for name in names {
            let term = self
                .vocabulary
                .add(&format!("{WHOLE_NAME}{}", name.to_lowercase()));
            mentions.entry(term).or_default().title_share = 1.0;
        }
        for (column, number) in table.columns.iter().zip(1..) {
            for (position, text) in column_texts(column, synonyms).enumerate() {
                let is_prose = position > 0 && text.chars().nth(LONGEST_LABEL).is_some();
                for (term, share) in self.terms(text).iter() {
                    let mention = mentions.entry(*term).or_default();
                    if is_prose {
                        mention.prose += 1.0;
                        continue;
                    }
                    if mention.last_column != number {
                        mention.columns += 1.0;
                    }
                    mention.last_column = number;
                    mention.column_share = mention.column_share.max(*share);
                }
            }
        }
        mentions
    }
}

/// What one table says of one term.
#[derive(Default)]
struct Mentions {
    title_share: f32,
    columns: f32,
    last_column: usize,
    column_share: f32,
    prose: f32,
}

pub(super) fn column_texts<'a>(
    column: &'a OutlineColumn,
    synonyms: Option<&'a Synonyms>,
) -> impl Iterator<Item = &'a str> {
    let more = synonyms.and_then(|synonyms| synonyms.columns.get(&*column.name));
    let more = more.into_iter().flatten().map(String::as_str);
    [&*column.name]
        .into_iter()
        .chain(column.comment.as_deref())
        .chain(more)
}

/// BM25's curve: further mentions add less and less.
fn saturated(frequency: f32) -> u8 {
    (255.0 * frequency / (frequency + SATURATION)).ceil() as u8
}

impl SearchIndex {
    /// The tables must be in order of schema.
    pub fn new(tables: Vec<Outline>, synonyms: HashMap<usize, Synonyms>) -> Self {
        let graph = JoinGraph::new(&tables);
        Self::with_graph(tables, synonyms, graph)
    }

    pub(crate) fn with_graph(
        tables: Vec<Outline>,
        synonyms: HashMap<usize, Synonyms>,
        graph: JoinGraph,
    ) -> Self {
        let has_own_words = |table| {
            synonyms
                .get(&table)
                .is_some_and(|words: &Synonyms| !words.table.is_empty())
        };
        let families = families(&tables, has_own_words);
        let mut head: Vec<_> = (0..tables.len()).collect();
        for (last, members) in &families {
            for member in members {
                head[*member] = *last;
            }
        }
        let heads = || (0..tables.len()).filter(|position| head[*position] == *position);
        let all_columns: usize = heads().map(|position| tables[position].columns.len()).sum();
        let usual_width = (all_columns as f32 / heads().count().max(1) as f32).max(1.0);

        let mut analyzer = Analyzer::default();
        let mut postings = Vec::<Vec<Posting>>::new();
        for position in heads() {
            let table = &tables[position];
            let members = families
                .get(&position)
                .map_or(std::slice::from_ref(&position), Vec::as_slice);
            let names: Vec<_> = members
                .iter()
                .map(|member| tables[*member].entry.name.name.as_str())
                .collect();
            let width = table.columns.len() as f32 / usual_width;
            let width = 1.0 - WIDTH_PENALTY + WIDTH_PENALTY * width;
            for (term, mention) in analyzer.mentions(table, &names, synonyms.get(&position)) {
                let in_columns = mention.columns.sqrt() * (0.5 + 0.5 * mention.column_share);
                // Most terms belong to one table.
                postings.resize_with(postings.len().max(term as usize + 1), || {
                    Vec::with_capacity(1)
                });
                postings[term as usize].push(Posting {
                    table: position as u32,
                    title: (255.0 * mention.title_share).ceil() as u8,
                    columns: saturated(in_columns / width),
                    prose: saturated(mention.prose.sqrt() / width),
                });
            }
        }
        for list in &mut postings {
            list.shrink_to_fit();
        }

        let (mut schemas, mut schema_of) = (Vec::new(), Vec::new());
        for members in tables.chunk_by(|a, b| a.entry.name.schema == b.entry.name.schema) {
            let first = schema_of.len();
            schema_of.extend(members.iter().map(|_| schemas.len() as u32));
            schemas.push(Schema {
                size: (first..schema_of.len())
                    .filter(|table| head[*table] == *table)
                    .count()
                    .max(1),
                terms: analyzer.terms(&members[0].entry.name.schema).to_vec(),
            });
        }
        Self {
            vocabulary: analyzer.vocabulary,
            neighbours: neighbours(&graph, &head),
            glossary: Glossary::built_in().clone(),
            tables,
            graph,
            synonyms,
            postings,
            schemas,
            schema_of,
            families,
            head,
        }
    }
}

/// One character can be a word (药, 车), so titles are also known by theirs.
fn single_characters(title: &str) -> impl Iterator<Item = String> {
    let runs = pieces(title).into_iter().filter_map(|piece| match piece {
        Piece::Chinese(run) => Some(run),
        Piece::Word(_) => None,
    });
    runs.flatten().map(String::from)
}

fn neighbours(graph: &JoinGraph, head: &[usize]) -> Vec<Vec<u32>> {
    let mut neighbours = vec![Vec::new(); head.len()];
    let is_hub: Vec<_> = (0..head.len()).map(|table| graph.is_hub(table)).collect();
    for join in &graph.joins {
        let (from, to) = (head[join.from], head[join.to]);
        if from != to && !is_hub[join.to] {
            neighbours[from].push(to as u32);
            neighbours[to].push(from as u32);
        }
    }
    for list in &mut neighbours {
        list.sort_unstable();
        list.dedup();
    }
    neighbours
}
