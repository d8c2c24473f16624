package profile

import (
	"regexp"
	"slices"
	"strings"
)

// role is what a column's name suggests. A name is only ever a hint: the rows decide.
type role int

const (
	plain role = iota
	// reference is an id of any kind, such as customer_id or line_number.
	reference
	// natural identifies a thing in the world, such as email.
	natural
	// ownID names the table's own rows, such as id, or order_id in orders.
	ownID
	// loadMark says when or how a row was written, and updateMark which version it is.
	loadMark
	updateMark
	// validity marks the versions that a history table keeps on purpose.
	validity
)

var (
	wordBreak = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	notLetter = regexp.MustCompile(`[^a-z]+`)

	validityName = regexp.MustCompile(`(^|_)(valid|effective)_(from|to|until|date|at|start|end)`)
	updateName   = regexp.MustCompile(`updated|modified|changed|(^|_)(update_(time|date|ts)|last_update|lsn|scn|revision|(row_|record_)?version$|ts_ms)`)
	loadName     = regexp.MustCompile(`loaded|ingest|inserted|synced|extracted|imported|received|processed_(at|time)|(^|_)(etl|batch|offset$|source_file|load_(time|date|ts|id))`)
	idName       = regexp.MustCompile(`^(?:(.*)_)?(id|uuid|guid|no|nr|num|code|ref|pk)$|^(.*?)_?(key|number)$`)
	naturalName  = regexp.MustCompile(`^(e_?mail(_address)?|sku|isbn|ean|gtin|upc|vin|iban|ssn|imei|tax_id|username|login|slug|serial)$`)
	// tableAffix is a word in a table's name that does not say what its rows are.
	tableAffix = regexp.MustCompile(`^(raw|stg|staging|src|log|cdc|changes|copy|new|old|tmp|v|)$`)
)

func snakeCase(name string) string {
	return strings.Trim(notLetter.ReplaceAllString(strings.ToLower(wordBreak.ReplaceAllString(name, "${1}_$2")), "_"), "_")
}

func roleOf(column, table string) role {
	name := snakeCase(column)
	switch {
	case validityName.MatchString(name):
		return validity
	case updateName.MatchString(name):
		return updateMark
	case loadName.MatchString(name):
		return loadMark
	case naturalName.MatchString(name):
		return natural
	}
	parts := idName.FindStringSubmatch(name)
	if parts == nil {
		return plain
	}
	thing, words := lastWord(parts[1]+parts[3]), slices.DeleteFunc(strings.Split(snakeCase(table), "_"), tableAffix.MatchString)
	if thing == "" && parts[2] != "code" || len(words) > 0 && len(thing) > 2 && strings.HasPrefix(words[len(words)-1], strings.TrimSuffix(thing, "y")) {
		return ownID
	}
	return reference
}

func lastWord(name string) string { return name[strings.LastIndex(name, "_")+1:] }

func (r role) isID() bool { return r == reference || r == natural || r == ownID }

func (r role) isMark() bool { return r == loadMark || r == updateMark }
