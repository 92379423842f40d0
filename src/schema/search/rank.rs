//! Scores tables for a question: by their own words, by their neighbours' and by their schema's.

use super::SearchIndex;
use super::question::Clue;

/// A question's tables are joined, so a word that a neighbour has counts too.
const NEIGHBOUR_WEIGHT: f32 = 0.5;
/// They also share a schema.
const SCHEMA_WEIGHT: f32 = 0.75;
/// A table whose whole name is in the question beats one that only mentions it.
const TITLE_WEIGHT: f32 = 0.4;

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
            self.touched
                .extend((self.values[position] == 0.0).then_some(position));
            self.values[position] = value;
        }
    }

    fn drain(&mut self) -> impl Iterator<Item = (usize, f32)> {
        self.touched
            .drain(..)
            .map(|position| (position, std::mem::take(&mut self.values[position])))
    }
}

impl SearchIndex {
    /// Every table that has something to do with the clues, with its score.
    pub(super) fn scores(&self, clues: &[Clue]) -> Vec<(usize, f32)> {
        let count = self.tables.len();
        let (mut scores, mut schema_scores) =
            (vec![Score::default(); count], vec![0.0; self.schemas.len()]);
        let [mut own, mut near, mut title] = [(); 3].map(|()| Best::new(count));
        let mut in_schema = Best::new(self.schemas.len());
        for clue in clues {
            let mut tables_with_it = 0.0;
            for (term, fit) in &clue.terms {
                for posting in self.postings.get(*term as usize).into_iter().flatten() {
                    let table = posting.table as usize;
                    tables_with_it += if own.values[table] == 0.0 {
                        fit * fit
                    } else {
                        0.0
                    };
                    own.offer(table, fit * posting.strength());
                    title.offer(table, fit * posting.share());
                }
            }
            let weight = clue.weight
                * (1.0 + (count as f32 - tables_with_it + 0.5) / (tables_with_it + 1.0)).ln();
            for (position, schema) in self.schemas.iter().enumerate() {
                let named = clue
                    .terms
                    .iter()
                    .take(4)
                    .find(|(term, _)| schema.terms.contains(term));
                named
                    .into_iter()
                    .for_each(|(_, fit)| in_schema.offer(position, 0.5 * fit));
            }
            for &table in &own.touched {
                self.neighbours[table]
                    .iter()
                    .for_each(|next| near.offer(*next as usize, own.values[table]));
                in_schema.offer(self.schema_of[table] as usize, own.values[table]);
            }
            for (table, strength) in near.drain() {
                scores[table].neighbours += weight * (strength - own.values[table]).max(0.0);
            }
            own.drain()
                .for_each(|(table, strength)| scores[table].own += weight * strength);
            in_schema
                .drain()
                .for_each(|(schema, strength)| schema_scores[schema] += weight * strength);
            for (table, share) in title.drain() {
                scores[table].title += weight * share;
                scores[table].title_covered += share;
            }
        }
        // A large schema has every word, so having one says less.
        schema_scores
            .iter_mut()
            .zip(&self.schemas)
            .for_each(|(score, schema)| *score /= (schema.size as f32).powf(0.1));
        let total = |(table, score): (usize, &Score)| {
            let direct = score.own + NEIGHBOUR_WEIGHT * score.neighbours;
            let title = TITLE_WEIGHT * score.title * score.title_covered.min(1.0).powi(2);
            let schema = SCHEMA_WEIGHT * schema_scores[self.schema_of[table] as usize];
            (direct > 0.0).then_some((table, direct + title + schema))
        };
        scores.iter().enumerate().filter_map(total).collect()
    }
}
