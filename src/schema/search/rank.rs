//! Scores tables for a question: by their own words, by their neighbours' and by their schema's.
//!
//! Titles, columns and prose are separate fields. A word is rare or common in each by itself, so
//! that one which fills the comments of a warehouse still counts fully in a table's name.

use super::index::SearchIndex;
use super::question::Clue;

/// How far a title's word is judged by its rarity in titles alone, and not in all names.
const TITLE_RARITY: f32 = 0.3;
/// Below 1, so that one word of a long title still counts for much.
const TITLE_POWER: f32 = 0.3;
/// The weights of columns and of prose, beside 1 for a title.
const COLUMN_WEIGHT: f32 = 1.2;
const PROSE_WEIGHT: f32 = 0.4;
/// What a word adds in the fields other than its best.
const OTHER_FIELDS: f32 = 0.15;
/// A table whose whole name is in the question beats one that only mentions it.
const WHOLE_TITLE: f32 = 0.4;
/// A question's tables are joined, so a word that a neighbour has counts too.
const NEIGHBOUR_WEIGHT: f32 = 0.67;
/// The same for a table that has none of the words itself. Under a half, so that a link table
/// ranks below the two that it links.
const ONLY_NEIGHBOURS: f32 = 0.45;
/// They also share a schema.
const SCHEMA_WEIGHT: f32 = 1.0;
/// The power of its size by which a schema's words are discounted.
const SCHEMA_SIZE: f32 = 0.25;
/// The weight of a word of a schema's name, and the power of its share of that name.
const SCHEMA_NAME: f32 = 0.35;
const SCHEMA_POWER: f32 = 0.9;
/// Only a clue's closest terms are held against schemas' names.
const MOST_SCHEMA_TERMS: usize = 6;

#[derive(Default, Clone, Copy)]
struct Score {
    own: f32,
    neighbours: f32,
    title: f32,
    title_covered: f32,
}

/// The best value so far for each of many things, of which few are touched.
struct Best {
    values: Vec<f32>,
    touched: Vec<usize>,
}

impl Best {
    fn new(size: usize) -> Self {
        Self {
            values: vec![0.0; size],
            touched: Vec::new(),
        }
    }

    fn offer(&mut self, position: usize, value: f32) {
        if value > self.values[position] {
            if self.values[position] == 0.0 {
                self.touched.push(position);
            }
            self.values[position] = value;
        }
    }

    fn drain(&mut self) -> impl Iterator<Item = (usize, f32)> {
        self.touched
            .drain(..)
            .map(|position| (position, std::mem::take(&mut self.values[position])))
    }
}

/// BM25's inverse document frequency.
fn rarity(all: usize, with_it: f32) -> f32 {
    (1.0 + (all as f32 - with_it + 0.5).max(0.5) / (with_it + 1.0)).ln()
}

impl SearchIndex {
    /// Every table that has something to do with the clues, with its score.
    pub(super) fn scores(&self, clues: &[Clue]) -> Vec<(usize, f32)> {
        let count = self.tables.len();
        let distinct = count
            - self
                .families
                .values()
                .map(|members| members.len() - 1)
                .sum::<usize>();
        let mut scores = vec![Score::default(); count];
        let mut schema_scores = vec![0.0; self.schemas.len()];
        let [mut own, mut near, mut titled, mut named, mut seen] =
            [(); 5].map(|()| Best::new(count));
        let mut in_schema = Best::new(self.schemas.len());
        let mut title_share = Best::new(count);
        for clue in clues {
            let postings = || {
                clue.terms.iter().flat_map(|(term, fit)| {
                    let postings = self.postings.get(*term as usize).into_iter().flatten();
                    postings.map(move |posting| (posting, *fit))
                })
            };
            for (posting, fit) in postings() {
                let table = posting.table as usize;
                seen.offer(table, fit * fit);
                if posting.title > 0 {
                    titled.offer(table, fit * fit);
                }
                if posting.title > 0 || posting.columns > 0 {
                    named.offer(table, fit * fit);
                }
            }
            let [in_titles, in_names, anywhere] = [&mut titled, &mut named, &mut seen]
                .map(|tables| rarity(distinct, tables.drain().map(|(_, share)| share).sum()));
            let in_titles = TITLE_RARITY * in_titles + (1.0 - TITLE_RARITY) * in_names;
            for (posting, fit) in postings() {
                let [title, columns, prose] = [posting.title, posting.columns, posting.prose]
                    .map(|strength| f32::from(strength) / 255.0);
                let title_score = in_titles * title.powf(TITLE_POWER);
                let column_score = COLUMN_WEIGHT * in_names * columns;
                let prose_score = PROSE_WEIGHT * anywhere * prose;
                let best = title_score.max(column_score).max(prose_score);
                let rest = title_score + column_score + prose_score - best;
                own.offer(posting.table as usize, fit * (best + OTHER_FIELDS * rest));
                title_share.offer(posting.table as usize, fit * title);
            }
            for (position, schema) in self.schemas.iter().enumerate() {
                for (term, share) in &schema.terms {
                    if let Some((_, fit)) = clue
                        .terms
                        .iter()
                        .take(MOST_SCHEMA_TERMS)
                        .find(|(own, _)| own == term)
                    {
                        schema_scores[position] +=
                            clue.weight * SCHEMA_NAME * fit * in_titles * share.powf(SCHEMA_POWER);
                    }
                }
            }
            for &table in &own.touched {
                for next in &self.neighbours[table] {
                    near.offer(*next as usize, own.values[table]);
                }
                in_schema.offer(self.schema_of[table] as usize, own.values[table]);
            }
            for (table, strength) in near.drain() {
                scores[table].neighbours += clue.weight * (strength - own.values[table]).max(0.0);
            }
            for (table, strength) in own.drain() {
                scores[table].own += clue.weight * strength;
            }
            for (schema, strength) in in_schema.drain() {
                // A large schema has every word, so having one says less.
                let size = (self.schemas[schema].size as f32).powf(SCHEMA_SIZE);
                schema_scores[schema] += clue.weight * SCHEMA_WEIGHT * strength / size;
            }
            for (table, share) in title_share.drain() {
                scores[table].title += clue.weight * in_titles * share;
                scores[table].title_covered += share;
            }
        }
        let total = |(table, score): (usize, &Score)| {
            let weight = if score.own > 0.0 {
                NEIGHBOUR_WEIGHT
            } else {
                ONLY_NEIGHBOURS
            };
            let direct = score.own + weight * score.neighbours;
            let title = WHOLE_TITLE * score.title * score.title_covered.min(1.0).powi(2);
            let schema = schema_scores[self.schema_of[table] as usize];
            (direct > 0.0).then_some((table, direct + title + schema))
        };
        scores.iter().enumerate().filter_map(total).collect()
    }
}
