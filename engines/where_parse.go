package engines

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// maxWhereLength keeps an action well inside Temporal's limit for a payload.
const maxWhereLength = 64 << 10

const whereGrammar = "A filter is comparisons, IN (…) and IS [NOT] NULL joined by AND, " +
	"such as: day >= '2026-01-01' AND region IN ('eu', 'us') AND loaded_at > now() - 3d"

// whereToken matches a 'text', a name with its "quoted" parts and dots, a number with the unit
// that makes it a duration, or an operator.
var whereToken = regexp.MustCompile(`^\s*('(?:[^']|'')*'` +
	`|(?:"(?:[^"]|"")*"|[\pL_][\pL\pM\pN_$]*)(?:\.(?:"(?:[^"]|"")*"|[\pL\pM\pN_$]+))*` +
	`|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3}\b|[a-z][a-z0-9]*)?` +
	`|<=|>=|<>|!=|==|[-+=<>(),])`)

var (
	quotedName = regexp.MustCompile(`"(?:[^"]|"")*"`)
	number     = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?$`)
	operators  = map[string]Operator{
		"=": Equal, "==": Equal, "!=": NotEqual, "<>": NotEqual,
		"<": Less, "<=": LessOrEqual, ">": Greater, ">=": GreaterOrEqual,
	}
)

// clause is a condition as it was written, before the table is known.
type clause struct {
	name     string
	operator Operator
	values   []written
}

// written is a literal as it was written. Its kind is text, decimal or boolean, or, for now(), timestamptz.
type written struct {
	kind     Kind
	text     string
	afterNow time.Duration
}

type whereParser struct{ tokens []string }

func parseWhere(text string) ([]clause, error) {
	if len(text) > maxWhereLength {
		return nil, fmt.Errorf("where is longer than %d bytes", maxWhereLength)
	}
	if text != "" && strings.TrimSpace(text) == "" {
		return nil, errors.New("where is blank. Give it a filter, or leave it out")
	}
	var parser whereParser
	for rest := strings.TrimSpace(text); rest != ""; {
		match := whereToken.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("where: cannot read %.20q; is a quote left open? %s", strings.TrimSpace(rest), whereGrammar)
		}
		parser.tokens, rest = append(parser.tokens, match[1]), rest[len(match[0]):]
	}
	var clauses []clause
	for len(parser.tokens) > 0 {
		if len(clauses) > 0 && !parser.take("AND") {
			return nil, fmt.Errorf("where: %w. %s", parser.expected("AND"), whereGrammar)
		}
		next, err := parser.clause()
		if err != nil {
			return nil, fmt.Errorf("where: %w. %s", err, whereGrammar)
		}
		clauses = append(clauses, next)
	}
	return clauses, nil
}

func (p *whereParser) clause() (clause, error) {
	name := p.peek()
	if name == "" || strings.ContainsAny(name[:1], "'0123456789.-+=<>!(),") {
		return clause{}, p.expected("a column")
	}
	p.take(name)
	parsed := clause{name: quotedName.ReplaceAllStringFunc(name, unquote)}
	var err error
	switch operator, compares := operators[p.peek()]; {
	case compares:
		p.take(p.peek())
		parsed.operator, parsed.values = operator, make([]written, 1)
		parsed.values[0], err = p.literal()
	case p.take("IS", "NULL"):
		parsed.operator = IsNull
	case p.take("IS", "NOT", "NULL"):
		parsed.operator = IsNotNull
	case p.take("IN", "("):
		parsed.operator = In
		parsed.values, err = p.list()
	case p.take("NOT", "IN", "("):
		parsed.operator = NotIn
		parsed.values, err = p.list()
	default:
		err = p.expected("a comparison, IN or IS after " + name)
	}
	return parsed, err
}

func (p *whereParser) list() ([]written, error) {
	var values []written
	for {
		value, err := p.literal()
		if err != nil {
			return nil, err
		}
		values = append(values, value)
		if p.take(")") {
			return values, nil
		}
		if !p.take(",") {
			return nil, p.expected(`"," or ")"`)
		}
	}
}

func (p *whereParser) literal() (written, error) {
	switch {
	case p.take("NULL"):
		return written{}, errors.New("nothing equals NULL; write IS NULL or IS NOT NULL")
	case p.take("TRUE"):
		return written{kind: KindBoolean, text: "true"}, nil
	case p.take("FALSE"):
		return written{kind: KindBoolean, text: "false"}, nil
	case p.take("now", "(", ")"):
		return p.offsetFromNow()
	}
	typed := p.take("DATE") || p.take("TIMESTAMP") || p.take("TIMESTAMPTZ")
	if token := p.peek(); strings.HasPrefix(token, "'") {
		p.take(token)
		return written{kind: KindText, text: unquote(token)}, nil
	}
	sign := ""
	if p.take("-") {
		sign = "-"
	}
	if token := p.peek(); !typed && number.MatchString(token) {
		p.take(token)
		return written{kind: KindDecimal, text: sign + token}, nil
	}
	return written{}, p.expected("a number, a 'text in single quotes', true, false or now()")
}

func (p *whereParser) offsetFromNow() (written, error) {
	earlier := p.take("-")
	if !earlier && !p.take("+") {
		return written{kind: KindTimestampTZ, text: "now()"}, nil
	}
	offset, err := ParseDuration(p.peek())
	if err != nil {
		return written{}, p.expected("a duration such as 3d or 12h")
	}
	p.take(p.peek())
	if earlier {
		offset = -offset
	}
	return written{kind: KindTimestampTZ, text: "now()", afterNow: offset}, nil
}

func (p *whereParser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

// take consumes the words if they all come next.
func (p *whereParser) take(words ...string) bool {
	for i, word := range words {
		if i >= len(p.tokens) || !strings.EqualFold(p.tokens[i], word) {
			return false
		}
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *whereParser) expected(what string) error {
	if len(p.tokens) == 0 {
		return fmt.Errorf("expected %s at the end", what)
	}
	return fmt.Errorf("expected %s, and found %.40s", what, p.tokens[0])
}

func unquote(token string) string {
	quote := token[:1]
	return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
}
