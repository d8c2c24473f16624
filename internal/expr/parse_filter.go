package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/xhit/go-str2duration/v2"

	"github.com/onerow/onerow/engines/datatype"
)

// maxFilterLength keeps an action well inside Temporal's limit for a payload.
const maxFilterLength = 64 << 10

const filterGrammar = "A filter is comparisons, IN (…) and IS [NOT] NULL joined by AND, " +
	"such as: day >= '2026-01-01' AND region IN ('eu', 'us') AND loaded_at > now() - 3d"

// filterToken matches a 'text', a name with its "quoted" parts and dots, a number with the unit
// that makes it a duration, or an operator.
var filterToken = regexp.MustCompile(`^\s*('(?:[^']|'')*'` +
	`|(?:"(?:[^"]|"")*"|[\pL_][\pL\pM\pN_$]*)(?:\.(?:"(?:[^"]|"")*"|[\pL\pM\pN_$]+))*` +
	`|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3}\b|[a-z][a-z0-9]*)?` +
	`|<=|>=|<>|!=|==|[-+=<>(),])`)

var (
	quotedName = regexp.MustCompile(`"(?:[^"]|"")*"`)
	number     = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?$`)
	operators  = map[string]Op{
		"=": Equal, "==": Equal, "!=": NotEqual, "<>": NotEqual,
		"<": Less, "<=": LessOrEqual, ">": Greater, ">=": GreaterOrEqual,
	}
)

type filterParser struct{ tokens []string }

// ParseFilter parses conditions that are joined by AND. The empty filter has none. Errors name the field that
// holds the filter.
func ParseFilter(field, text string) ([]Expr, error) {
	if len(text) > maxFilterLength {
		return nil, fmt.Errorf("%s is longer than %d bytes", field, maxFilterLength)
	}
	if text != "" && strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("%s is blank. Give it a filter, or leave it out", field)
	}
	var parser filterParser
	for rest := strings.TrimSpace(text); rest != ""; {
		match := filterToken.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("%s: cannot read %.20q; is a quote left open? %s", field, strings.TrimSpace(rest), filterGrammar)
		}
		parser.tokens, rest = append(parser.tokens, match[1]), rest[len(match[0]):]
	}
	var conditions []Expr
	for len(parser.tokens) > 0 {
		if len(conditions) > 0 && !parser.take("AND") {
			return nil, fmt.Errorf("%s: %w. %s", field, parser.expected("AND"), filterGrammar)
		}
		next, err := parser.condition()
		if err != nil {
			return nil, fmt.Errorf("%s: %w. %s", field, err, filterGrammar)
		}
		conditions = append(conditions, next)
	}
	return conditions, nil
}

func (p *filterParser) condition() (Expr, error) {
	name := p.peek()
	if name == "" || strings.ContainsAny(name[:1], "'0123456789.-+=<>!(),") {
		return Expr{}, p.expected("a column")
	}
	p.take(name)
	parsed := Expr{Args: []Expr{columnNamed(quotedName.ReplaceAllStringFunc(name, unquote))}}
	var values []Literal
	var err error
	switch operator, compares := operators[p.peek()]; {
	case compares:
		p.take(p.peek())
		parsed.Op, values = operator, make([]Literal, 1)
		values[0], err = p.literal()
	case p.take("IS", "NULL"):
		parsed.Op = IsNull
	case p.take("IS", "NOT", "NULL"):
		parsed.Op = IsNotNull
	case p.take("IN", "("):
		parsed.Op = In
		values, err = p.list()
	case p.take("NOT", "IN", "("):
		parsed.Op = NotIn
		values, err = p.list()
	default:
		err = p.expected("a comparison, IN or IS after " + name)
		if p.peek() == "(" {
			err = fmt.Errorf("a condition tests a column, and cannot call %s()", name)
		}
	}
	for _, value := range values {
		parsed.Args = append(parsed.Args, Expr{Op: Constant, Value: &value})
	}
	return parsed, err
}

func (p *filterParser) list() ([]Literal, error) {
	var values []Literal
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

func (p *filterParser) literal() (Literal, error) {
	switch {
	case p.take("NULL"):
		return Literal{}, errors.New("nothing equals NULL; write IS NULL or IS NOT NULL")
	case p.take("TRUE"):
		return Literal{Kind: datatype.Boolean, Text: "true"}, nil
	case p.take("FALSE"):
		return Literal{Kind: datatype.Boolean, Text: "false"}, nil
	case p.take("now", "(", ")"):
		return p.offsetFromNow()
	}
	typed := p.take("DATE") || p.take("TIMESTAMP") || p.take("TIMESTAMPTZ")
	if token := p.peek(); strings.HasPrefix(token, "'") {
		p.take(token)
		return Literal{Kind: datatype.Text, Text: unquote(token)}, nil
	}
	sign := ""
	if p.take("-") {
		sign = "-"
	}
	if token := p.peek(); !typed && number.MatchString(token) {
		p.take(token)
		return Literal{Kind: datatype.Decimal, Text: sign + token}, nil
	}
	return Literal{}, p.expected("a number, a 'text in single quotes', true, false or now()")
}

func (p *filterParser) offsetFromNow() (Literal, error) {
	earlier := p.take("-")
	if !earlier && !p.take("+") {
		return Literal{IsRelative: true, Kind: datatype.TimestampTZ, Text: "now()"}, nil
	}
	offset, err := str2duration.ParseDuration(p.peek())
	if err != nil {
		return Literal{}, p.expected("a duration such as 3d or 12h")
	}
	p.take(p.peek())
	if earlier {
		offset = -offset
	}
	return Literal{IsRelative: true, Kind: datatype.TimestampTZ, Text: "now()", afterNow: offset}, nil
}

func (p *filterParser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

// take consumes the words if they all come next.
func (p *filterParser) take(words ...string) bool {
	for i, word := range words {
		if i >= len(p.tokens) || !strings.EqualFold(p.tokens[i], word) {
			return false
		}
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *filterParser) expected(what string) error {
	if len(p.tokens) == 0 {
		return fmt.Errorf("expected %s at the end", what)
	}
	return fmt.Errorf("expected %s, and found %.40s", what, p.tokens[0])
}

func unquote(token string) string {
	quote := token[:1]
	return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
}
