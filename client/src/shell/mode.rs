//! The modes that `-chmod` takes: `755`, `1777`, or clauses such as `u+x,go=rX`.

const STICKY: u16 = 0o1000;
const EXECUTE: u16 = 0o111;

/// A parsed mode: clauses that apply in order.
pub(super) struct ModeChange(Vec<Clause>);

struct Clause {
    /// The bits that the clause may touch. The sticky bit goes with "others".
    whose: u16,
    operator: char,
    bits: u16,
    /// `X`: execute, for directories and for files that someone may already execute.
    search: bool,
}

impl ModeChange {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let digits = text.strip_prefix('+').unwrap_or(text);
        if let (3 | 4, Ok(bits @ ..=0o1777)) = (digits.len(), u16::from_str_radix(digits, 8)) {
            return Some(Self(vec![Clause {
                whose: 0o1777,
                operator: '=',
                bits,
                search: false,
            }]));
        }
        let clauses = text
            .trim_end_matches(',')
            .split(',')
            .map(|clause| Clause::parse(clause.trim()));
        clauses.collect::<Option<_>>().map(Self)
    }

    pub fn apply(&self, old: u16, is_dir: bool) -> u16 {
        let searchable = is_dir || old & EXECUTE != 0;
        self.0.iter().fold(old, |mode, clause| {
            let search = if clause.search && searchable {
                EXECUTE
            } else {
                0
            };
            let bits = (clause.bits | search) & clause.whose;
            match clause.operator {
                '+' => mode | bits,
                '-' => mode & !bits,
                _ => mode & !clause.whose | bits,
            }
        })
    }
}

impl Clause {
    fn parse(text: &str) -> Option<Self> {
        let (who, rest) = text.split_at(text.find(['+', '-', '='])?);
        let (operator, letters) = rest.split_at(1);
        let whose = [
            ('u', 0o700),
            ('g', 0o070),
            ('o', 0o007 | STICKY),
            ('a', 0o1777),
        ];
        let bits = [
            ('r', 0o444),
            ('w', 0o222),
            ('x', EXECUTE),
            ('X', 0),
            ('t', STICKY),
        ];
        if letters.is_empty() && operator != "=" {
            return None;
        }
        Some(Self {
            whose: union(if who.is_empty() { "a" } else { who }, &whose)?,
            operator: operator.chars().next()?,
            bits: union(letters, &bits)?,
            search: letters.contains('X'),
        })
    }
}

fn union(letters: &str, meanings: &[(char, u16)]) -> Option<u16> {
    letters.chars().try_fold(0, |all, letter| {
        let (_, bits) = meanings.iter().find(|(known, _)| *known == letter)?;
        Some(all | bits)
    })
}
