//! For each term, the tables that have it and how strongly.

use std::collections::HashMap;
use std::rc::Rc;

use super::vocabulary::{TermId, Vocabulary};
use super::words::{Piece, WHOLE_NAME, pieces, terms};
use crate::schema::Outline;
use crate::schema::joins::JoinGraph;

const SMALLEST_FAMILY: usize = 3;
const MOST_REMEMBERED: usize = 25_000;
/// A term in a table's name or comment counts as this many in its columns.
const TITLE_WEIGHT: f32 = 4.0;
/// BM25's k1: how soon further mentions stop adding.
const SATURATION: f32 = 0.8;

/// Words that the operator has for a table and its columns, beside the catalog's.
#[derive(Debug, Default)]
pub struct Synonyms {
    pub table: Vec<String>,
    pub columns: HashMap<String, Vec<String>>,
}

#[derive(Clone, Copy)]
pub(super) struct Posting {
    pub table: u32,
    strength: u8,
    share: u8,
}

impl Posting {
    /// From 0 to 1.
    pub fn strength(self) -> f32 {
        f32::from(self.strength) / 255.0
    }

    /// The part of the table's name or comment that the term accounts for.
    pub fn share(self) -> f32 {
        f32::from(self.share) / 255.0
    }
}

pub(super) struct Schema {
    pub size: usize,
    pub terms: Vec<TermId>,
}

/// Tables are known by their position in `tables`.
pub struct SearchIndex {
    pub tables: Vec<Outline>,
    pub graph: JoinGraph,
    pub(super) synonyms: HashMap<usize, Synonyms>,
    pub(super) vocabulary: Vocabulary,
    pub(super) postings: Vec<Vec<Posting>>,
    pub(super) schemas: Vec<Schema>,
    pub(super) schema_of: Vec<u32>,
    pub(super) neighbours: Vec<Vec<u32>>,
    /// Tables that differ only in the digits of their names, by the last of them, which stands for all.
    pub(super) families: HashMap<usize, Vec<usize>>,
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
            terms(text)
                .iter()
                .map(|(term, share)| (self.vocabulary.add(term), *share))
                .collect()
        };
        self.seen.entry(text).or_insert_with(cut).clone()
    }
}

/// What one table says of one term.
#[derive(Default)]
struct Mentions {
    title_share: f32,
    columns: f32,
    last_column: usize,
    column_share: f32,
}

pub(super) fn column_texts<'a>(
    column: &'a crate::schema::OutlineColumn,
    synonyms: Option<&'a Synonyms>,
) -> impl Iterator<Item = &'a str> {
    let more = synonyms
        .and_then(|synonyms| synonyms.columns.get(&*column.name))
        .into_iter()
        .flatten();
    [&*column.name]
        .into_iter()
        .chain(column.comment.as_deref())
        .chain(more.map(String::as_str))
}

impl SearchIndex {
    /// The tables must be in order of schema.
    pub fn new(tables: Vec<Outline>, synonyms: HashMap<usize, Synonyms>) -> Self {
        let families = families(&tables, &synonyms);
        let mut head: Vec<_> = (0..tables.len()).collect();
        families
            .iter()
            .for_each(|(last, members)| members.iter().for_each(|member| head[*member] = *last));
        let usual_width = tables
            .iter()
            .map(|table| table.columns.len())
            .sum::<usize>()
            / tables.len().max(1);

        let mut analyzer = Analyzer::default();
        let mut postings = Vec::<Vec<Posting>>::new();
        let mut mentions = HashMap::<TermId, Mentions>::new();
        for (position, table) in tables
            .iter()
            .enumerate()
            .filter(|(position, _)| head[*position] == *position)
        {
            let words = synonyms.get(&position);
            let members = families
                .get(&position)
                .map_or(std::slice::from_ref(&position), Vec::as_slice);
            let names = members
                .iter()
                .map(|member| tables[*member].entry.name.name.as_str());
            let described = words
                .iter()
                .flat_map(|words| &words.table)
                .chain(&table.entry.comment);
            for title in names.clone().chain(described.map(String::as_str)) {
                let characters =
                    single_characters(title).map(|one| (analyzer.vocabulary.add(&one), 0.1));
                let characters: Vec<_> = characters.collect();
                for (term, share) in analyzer.terms(title).iter().chain(&characters) {
                    let best = &mut mentions.entry(*term).or_default().title_share;
                    *best = best.max(*share);
                }
            }
            for name in names {
                let term = analyzer
                    .vocabulary
                    .add(&format!("{WHOLE_NAME}{}", name.to_lowercase()));
                mentions.entry(term).or_default().title_share = 1.0;
            }
            for (column, number) in table.columns.iter().zip(1..) {
                for text in column_texts(column, words) {
                    for (term, share) in analyzer.terms(text).iter() {
                        let mention = mentions.entry(*term).or_default();
                        mention.columns += f32::from(
                            std::mem::replace(&mut mention.last_column, number) != number,
                        );
                        mention.column_share = mention.column_share.max(*share);
                    }
                }
            }
            let width = 0.5 + 0.5 * table.columns.len() as f32 / usual_width.max(1) as f32;
            for (term, mention) in mentions.drain() {
                let in_columns =
                    mention.columns.sqrt() * (0.5 + 0.5 * mention.column_share) / width;
                let frequency = TITLE_WEIGHT * mention.title_share.powf(0.7) + in_columns;
                // Most terms belong to one table.
                postings.resize_with(postings.len().max(term as usize + 1), || {
                    Vec::with_capacity(1)
                });
                postings[term as usize].push(Posting {
                    table: position as u32,
                    strength: (255.0 * frequency / (frequency + SATURATION)).ceil() as u8,
                    share: (255.0 * mention.title_share) as u8,
                });
            }
        }
        postings.iter_mut().for_each(Vec::shrink_to_fit);

        let (mut schemas, mut schema_of) = (Vec::new(), Vec::new());
        for members in tables.chunk_by(|a, b| a.entry.name.schema == b.entry.name.schema) {
            let terms = analyzer
                .terms(&members[0].entry.name.schema)
                .iter()
                .map(|(term, _)| *term)
                .collect();
            schema_of.extend(members.iter().map(|_| schemas.len() as u32));
            schemas.push(Schema {
                size: members.len(),
                terms,
            });
        }
        let (vocabulary, graph) = (analyzer.vocabulary, JoinGraph::new(&tables));
        let neighbours = neighbours(&graph, &head);
        Self {
            tables,
            graph,
            synonyms,
            vocabulary,
            postings,
            schemas,
            schema_of,
            neighbours,
            families,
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
    for (from, to) in graph
        .joins
        .iter()
        .map(|join| (head[join.from], head[join.to]))
        .filter(|(from, to)| from != to)
    {
        neighbours[from].push(to as u32);
        neighbours[to].push(from as u32);
    }
    for list in &mut neighbours {
        list.sort_unstable();
        list.dedup();
    }
    neighbours
}

fn families(tables: &[Outline], synonyms: &HashMap<usize, Synonyms>) -> HashMap<usize, Vec<usize>> {
    let without_digits = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let mut alike = HashMap::<_, Vec<_>>::new();
    for (position, table) in tables.iter().enumerate() {
        let (entry, name) = (&table.entry, without_digits(&table.entry.name.name));
        if name.len() < entry.name.name.len() && !synonyms.contains_key(&position) {
            let columns: Vec<_> = table
                .columns
                .iter()
                .map(|column| (&column.name, &column.comment))
                .collect();
            let likeness = (
                &entry.name.schema,
                name,
                entry.comment.as_deref().map(without_digits),
                columns,
            );
            alike.entry(likeness).or_default().push(position);
        }
    }
    let by_last = |mut members: Vec<usize>| {
        members.sort_by_key(|member| tables[*member].entry.name.name.len());
        Some((*members.last()?, members))
    };
    alike
        .into_values()
        .filter(|members| members.len() >= SMALLEST_FAMILY)
        .filter_map(by_last)
        .collect()
}
