//! The structure of a query: sources, grouping, sorting, set operations and the names of result columns.

use super::super::quoting::quote_name;
use super::super::table_reference::identifier;
use super::super::tokens::Kind;
use super::super::tree::{Node, Part};
use super::rewriter::Rewriter;
use super::spell::Sql;
use super::types::Meaning;
use crate::model::TableName;
use crate::profile::dialect::Family;

impl<'a> Rewriter<'a> {
    pub fn clause(&mut self, node: &'a Node) {
        match node.part {
            Part::Table | Part::Derived => self.source(node),
            Part::SetOperation => self.set_operation(node),
            Part::SortKey => self.sort_key(node),
            Part::Select => {
                self.grouping(node);
                self.label_items(node);
                self.fit_dual(node);
            }
            Part::Query => {
                self.recursion(node);
                self.distinct_on(node);
                self.page(node);
            }
            _ => {}
        }
    }

    fn source(&mut self, node: &Node) {
        for hint in node.all(Part::Clause) {
            if self
                .tokens
                .are(hint.span.start, &["with", "(", "nolock", ")"])
                && !self.takes("table-hint")
            {
                self.put(hint.span.clone(), "");
            }
        }
        match node.alias {
            Some(alias) if self.tokens.before(alias) == "as" && !self.takes("as-table-alias") => {
                self.put(alias - 1..alias, "")
            }
            None if node.part == Part::Derived && !self.takes("unnamed-subquery") => {
                self.surround(node.span.clone(), "", &format!(" t_{}", node.span.start));
            }
            _ => {}
        }
        if node.part == Part::Derived
            && self.tokens.before(node.span.start) == "apply"
            && !self.takes("apply")
        {
            self.apply_as_lateral(node);
        }
    }

    fn apply_as_lateral(&mut self, query: &Node) {
        let Some(start) = self.or_stuck(
            "apply",
            query
                .span
                .start
                .checked_sub(2)
                .filter(|_| self.has("lateral")),
        ) else {
            return;
        };
        let is_outer = self.tokens.key(start) == "outer";
        self.put(
            start..query.span.start,
            if is_outer {
                "LEFT JOIN LATERAL"
            } else {
                "CROSS JOIN LATERAL"
            },
        );
        if is_outer {
            self.surround(query.span.clone(), "", " ON 1 = 1");
        }
    }

    fn set_operation(&mut self, node: &'a Node) {
        for branch in &node.children[1..] {
            let at = branch.span.start - 1;
            match self.tokens.key(at) {
                "minus" if !self.takes("minus") => self.put(at..at + 1, "EXCEPT"),
                "except" if !self.takes("except") => self.put(at..at + 1, "MINUS"),
                _ => {}
            }
        }
        for branch in &node.children {
            if branch.part == Part::Group && !self.takes("enclosed-branch") {
                self.surround(
                    branch.span.clone(),
                    "SELECT * FROM ",
                    &format!(" t_{}", branch.span.start),
                );
            }
            self.page_branch(branch);
        }
    }

    fn recursion(&mut self, query: &Node) {
        let (tokens, start) = (self.tokens, query.span.start);
        if tokens.are(start, &["with", "recursive"]) {
            if !self.takes("recursive") {
                self.put(start + 1..start + 2, "");
            }
            return;
        }
        let reads_itself = |common: &Node| {
            let mut found = false;
            let later_branches = common
                .children
                .last()
                .and_then(|body| body.child(Part::SetOperation));
            for branch in later_branches.iter().flat_map(|union| &union.children[1..]) {
                branch.walk(&mut |node| {
                    found |= node.part == Part::Table
                        && tokens.key(node.mark.start) == tokens.key(common.mark.start);
                    node.part != Part::Common
                });
            }
            // Without RECURSIVE, the name means a table if there is one.
            found && !self.is_table(common.mark.start)
        };
        if !self.allows("implied-recursion") && query.all(Part::Common).any(reads_itself) {
            self.takes("implied-recursion");
            self.put(start..start + 1, "WITH RECURSIVE");
        }
    }

    /// Whether the catalog has a table with the bare name at this token.
    fn is_table(&self, at: usize) -> bool {
        let name = TableName::new(
            "",
            identifier(self.tokens, at, &self.speller.profile.syntax),
        );
        self.request
            .names
            .find_cached_tables(&name)
            .is_ok_and(|found| !found.is_empty())
    }

    /// Whether an enclosing query has a CTE with this folded name.
    fn is_cte(&self, name: &str) -> bool {
        let mut ctes = self
            .ancestors
            .iter()
            .flat_map(|query| query.all(Part::Common));
        ctes.any(|cte| self.tokens.folded(cte.mark.start) == name)
    }

    fn fit_dual(&mut self, select: &Node) {
        let dual = &self.dialect.dual;
        let Some(from) = select.child(Part::From) else {
            if let Some(last) = select
                .all(Part::Item)
                .last()
                .filter(|_| !dual.is_empty() && select.child(Part::Stored).is_none())
            {
                self.findings.foreign = true;
                self.surround(last.span.clone(), "", &format!(" FROM {dual}"));
            }
            return;
        };
        let [table] = from.children.as_slice() else {
            return;
        };
        if table.part != Part::Table || table.span.len() != 1 || self.key(table) != "dual" {
            return;
        }
        let exists =
            !self.allows("dual") && (self.is_cte("dual") || self.is_table(table.span.start));
        if !exists && !self.takes("dual") {
            self.put(
                from.span.clone(),
                if dual.is_empty() {
                    String::new()
                } else {
                    format!("FROM {dual}")
                },
            );
        }
    }

    /// The expression that a position or an alias in a later clause stands for.
    pub fn item_meant(&self, select: &'a Node, key: &Node) -> Option<&'a Node> {
        let (at, mut items) = (key.span.start, select.all(Part::Item));
        let item = match (key.span.len(), self.tokens.kind(at)) {
            (1, Kind::Number)
                if select
                    .all(Part::Item)
                    .all(|item| item.children[0].part != Part::Star) =>
            {
                items.nth(self.tokens.key(at).parse::<usize>().ok()?.checked_sub(1)?)
            }
            (1, Kind::Word | Kind::QuotedName) => items.find(|item| {
                item.alias
                    .is_some_and(|alias| self.tokens.folded(alias) == self.tokens.folded(at))
            }),
            _ => None,
        };
        item.map(|item| &item.children[0])
    }

    /// A value without the label that it may have been given since.
    pub fn unlabelled(&self, value: &Node) -> Sql {
        let mut sql = self.sql(value);
        if let Some(length) = self.labelled.get(&value.span.start) {
            sql = Sql::new(&sql.text[..*length], sql.kind);
        }
        sql
    }

    /// Writes out the aliases that an expression uses. A column of the same name comes first.
    fn expand_aliases(&mut self, select: &'a Node, expression: &'a Node, form: &str) {
        let mut names = Vec::new();
        expression.walk(&mut |node| {
            names.extend((node.part == Part::Name).then_some(node));
            node.part != Part::Query
        });
        for name in names {
            let Some(value) = self.item_meant(select, name) else {
                continue;
            };
            if matches!(self.meaning(name), Some(Meaning::Value(meant)) if std::ptr::eq(meant, value))
                && select.all(Part::Item).count() < 500
                && !self.takes(form)
            {
                self.replace_operand(name, self.unlabelled(value));
            }
        }
    }

    fn grouping(&mut self, select: &'a Node) {
        if let Some(having) = select
            .child(Part::Having)
            .filter(|_| !self.allows("having-alias"))
        {
            self.expand_aliases(select, having, "having-alias");
        }
        let Some(group) = select.child(Part::GroupBy) else {
            return;
        };
        for key in &group.children {
            if self.tokens.kind(key.span.start) == Kind::Number && key.span.len() == 1 {
                if let Some(value) = (!self.takes("group-by-position"))
                    .then(|| self.item_meant(select, key))
                    .flatten()
                {
                    self.replace_operand(
                        key,
                        Sql {
                            atomic: true,
                            ..self.sql(value)
                        },
                    );
                }
            } else if !self.allows("group-by-alias") {
                self.expand_aliases(select, key, "group-by-alias");
            }
        }
        let (keys, end) = (group.span.start + 2..group.span.end, group.span.end);
        let is_rollup = matches!(group.children.as_slice(), [only] if only.part == Part::Call && self.key(only) == "rollup");
        if self.tokens.are(end - 2, &["with", "rollup"])
            && !self.takes("with-rollup")
            && self.has("rollup")
        {
            self.put(
                keys.clone(),
                format!("ROLLUP({})", self.text(keys.start..end - 2)),
            );
        } else if is_rollup && !self.takes("rollup") && self.has("with-rollup") {
            self.put(
                keys.clone(),
                format!("{} WITH ROLLUP", self.text(keys.start + 2..end - 1)),
            );
        }
    }

    fn sort_key(&mut self, key: &'a Node) {
        let (tokens, value) = (self.tokens, &key.children[0]);
        let query = self
            .ancestors
            .iter()
            .rev()
            .nth(1)
            .copied()
            .filter(|holder| holder.part == Part::Query);
        let select = query.and_then(|query| query.child(Part::Select));
        if let Some(select) = select.filter(|_| {
            !matches!(value.part, Part::Name | Part::Literal) && !self.allows("sort-by-alias")
        }) {
            self.expand_aliases(select, value, "sort-by-alias");
        }
        let descending = !key.mark.is_empty() && tokens.key(key.mark.start) == "desc";
        let last_by_itself =
            self.has("nulls-sort-last") || self.has("nulls-sort-high") != descending;
        let explicit = key.mark.len() > 1;
        let meant = select.and_then(|select| self.item_meant(select, value));
        if let Some(meant) = meant.filter(|_| {
            query
                .zip(select)
                .is_some_and(|(q, s)| self.sorts_in_window(q, s))
        }) {
            self.replace_operand(value, self.unlabelled(meant));
        }
        let may_differ = |last: bool| last != last_by_itself || self.has("nulls-sort-varies");
        let nulls_last = match self.habit("nulls-sort-high") {
            _ if explicit => tokens.key(key.mark.end - 1) == "last",
            Some(high)
                if may_differ(high != descending) && self.may_give_null(meant.unwrap_or(value)) =>
            {
                high != descending
            }
            _ => return,
        };
        if explicit && self.takes("nulls-order") {
            return;
        }
        let plain = self.text(key.span.start..key.mark.end - if explicit { 2 } else { 0 });
        let text = if self.has("nulls-order") {
            format!(
                "{plain} NULLS {}",
                if nulls_last { "LAST" } else { "FIRST" }
            )
        } else if nulls_last == last_by_itself {
            plain
        } else {
            // A union's columns have only their names, and a position there has no expression.
            let tested = match meant {
                Some(meant) => self.unlabelled(meant),
                None if value.part == Part::Literal => {
                    return self.or_stuck("nulls", None).unwrap_or_default();
                }
                None => self.sql(value),
            };
            let (null, other) = if nulls_last { (1, 0) } else { (0, 1) };
            format!(
                "CASE WHEN {} IS NULL THEN {null} ELSE {other} END, {plain}",
                tested.operand()
            )
        };
        self.put(key.span.clone(), text);
    }

    /// Some engines name a union's column only if every branch gives it that name.
    fn label_as_first_branch(&mut self, select: &Node) {
        let union = self
            .ancestors
            .last()
            .filter(|holder| holder.part == Part::SetOperation);
        let Some(first) = union
            .map(|union| &union.children[0])
            .filter(|first| first.span != select.span)
        else {
            return;
        };
        for (model, item) in first.all(Part::Item).zip(select.all(Part::Item)) {
            let value = &model.children[0];
            let name = model
                .alias
                .or((value.part == Part::Name).then(|| value.span.end - 1));
            if let Some(name) =
                name.filter(|_| item.alias.is_none() && item.children[0].part != Part::Star)
            {
                self.surround(
                    item.span.clone(),
                    "",
                    &format!(" AS {}", self.tokens.text(name)),
                );
            }
        }
    }

    /// Moves the name of SQL Server's `total = SUM(amount)` behind its value. Elsewhere it is a comparison.
    fn move_leading_label(&mut self, item: &Node) -> bool {
        if !(self.names_itself(item) && self.habit("equals-alias") == Some(true))
            || self.has("equals-alias")
        {
            return false;
        }
        let (value, name) = (
            self.sql(&item.children[0].children[1]).text,
            self.tokens.text(item.span.start),
        );
        self.put(item.span.clone(), format!("{value} AS {name}"));
        self.labelled.insert(item.span.start, value.len());
        true
    }

    /// Gives a rewritten expression the name that it would have had.
    fn label_items(&mut self, select: &Node) {
        let is_later = self.ancestors.last().is_some_and(|union| {
            union.part == Part::SetOperation && union.span.start != select.span.start
        });
        if is_later && !self.allows("first-branch-names") {
            return self.label_as_first_branch(select);
        }
        let unnamed = select
            .all(Part::Item)
            .filter(|item| item.alias.is_none() && !self.move_leading_label(item));
        let unnamed: Vec<_> = unnamed.collect();
        if !self.thorough {
            return;
        }
        let is_first = |holder: &&Node| {
            holder.part != Part::SetOperation || holder.span.start == select.span.start
        };
        let is_result = self
            .ancestors
            .iter()
            .all(|holder| matches!(holder.part, Part::Query | Part::SetOperation))
            && self.ancestors.iter().all(is_first);
        for item in unnamed {
            let mut value = &item.children[0];
            let loses_name = value.part == Part::Cast && self.dialect.family != Family::Postgres;
            if !(self.is_changed(value) || loses_name) || value.part == Part::Star {
                continue;
            }
            while value.part == Part::Cast {
                value = &value.children[0];
            }
            let written = self.tokens.slice(item.span.clone());
            let is_column = value.part == Part::Name && self.meaning(value).is_some();
            let is_plain = written.len() <= self.dialect.longest_name
                && !written.contains(['?', '"', '\\', '\n', '{', ';'])
                && item
                    .span
                    .clone()
                    .all(|at| self.tokens.kind(at) != Kind::Marker);
            let label = match is_column {
                true => self.tokens.text(value.span.end - 1).to_owned(),
                false if is_result && is_plain => quote_name(&self.speller.profile.syntax, written),
                false => continue,
            };
            self.labelled
                .insert(item.span.start, self.text(item.span.clone()).len());
            self.surround(item.span.clone(), "", &format!(" AS {label}"));
        }
    }
}
