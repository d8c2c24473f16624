package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onerow/onerow/engines"
)

// The SQLSTATE codes that are acted on.
const (
	invalidParameter      = "22023"
	foreignKeyViolation   = "23503"
	uniqueViolation       = "23505"
	readOnlyTransaction   = "25006"
	unknownDatabase       = "3D000"
	serializationFailure  = "40001"
	deadlockDetected      = "40P01"
	insufficientPrivilege = "42501"
	lockNotAvailable      = "55P03"
	queryCanceled         = "57014"
)

func sqlState(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

func inClass(code string, classes ...string) bool {
	for _, class := range classes {
		if strings.HasPrefix(code, class) {
			return true
		}
	}
	return false
}

// mayPass covers lost connections, conflicts, shutdowns and a lack of resources.
func mayPass(code string) bool { return inClass(code, "08", "40", "53", "57P", lockNotAvailable) }

func explainConnect(ctx context.Context, config *pgx.ConnConfig, err error) error {
	where := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	server, answered := errors.AsType[*pgconn.PgError](err)
	lookup, lookedUp := errors.AsType[*net.DNSError](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case answered && (inClass(server.Code, "28", "42", "22") || server.Code == unknownDatabase):
		return engines.Invalid.Errorf("PostgreSQL at %s refused the login: %s. Check the connection's URL.", where, server.Message)
	case lookedUp && lookup.IsNotFound:
		return engines.Invalid.Errorf("The PostgreSQL host %q does not exist. Check the connection's URL.", config.Host)
	}
	// The driver lists every address that it tried, with and without TLS.
	cause := err.Error()
	return fmt.Errorf("Cannot reach PostgreSQL at %s: %s", where, strings.TrimSpace(cause[strings.LastIndex(cause, "\n")+1:]))
}

// Explain gives a server's error its kind, and leaves behind whatever could quote a row.
func Explain(table engines.TableName, err error) error {
	subject := "PostgreSQL"
	if table.Name != "" {
		subject = table.String()
	}
	server, fromServer := errors.AsType[*pgconn.PgError](err)
	switch {
	case engines.KindOf(err) != "":
		return err
	case !fromServer:
		return fmt.Errorf("%s: %w", subject, err)
	}
	cause := causeOf(server)
	switch code := server.Code; {
	case mayPass(code):
		return fmt.Errorf("%s: %s", subject, cause)
	case code == insufficientPrivilege:
		return engines.Refused.Errorf("%s: %s. Grant the right, or connect as the table's owner.", subject, cause)
	case code == readOnlyTransaction:
		return engines.Refused.Errorf("%s: %s. Connect to the primary, with a role that may write.", subject, cause)
	case code == queryCanceled:
		return engines.Failed.Errorf("%s: %s. To lift a role's time limit, add statement_timeout=0 to the URL.", subject, cause)
	case inClass(code, "23", "P0"):
		return engines.Refused.Errorf("%s: %s.", subject, cause)
	}
	return engines.Failed.Errorf("%s: %s.", subject, cause)
}

// causeOf passes on the server's words only for the classes of error that are about names and
// resources, and only if no function was running: a trigger can raise any code with any text.
func causeOf(server *pgconn.PgError) string {
	cause := "the server reported an error whose text may hold row values, and is in its log"
	switch {
	case inClass(server.Code, "23") && server.ConstraintName != "" && server.Routine != "exec_stmt_raise":
		cause = fmt.Sprintf("the change would break the constraint %s of %s.%s", server.ConstraintName, server.SchemaName, server.TableName)
	case server.Routine == "exec_stmt_raise" || inClass(server.Code, "P0"):
		cause = "a function raised an error whose text may hold row values, and is in the server's log"
	case inClass(server.Code, "22"):
		cause = "a value cannot be converted; the server's log says which"
	case inClass(server.Code, "53", "57") || server.Where == "" && inClass(server.Code, "08", "0A", "25", "2B", "3F", "40", "42", "54", "55", "58"):
		cause = server.Message
	}
	return fmt.Sprintf("%s (SQLSTATE %s)", cause, server.Code)
}
