package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// contentPolicy lets a page load only the console's own files, and turn no text into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

const (
	needsToken   = "This console needs its token. Open the link that onerow serve printed."
	foreignHost  = "This console answers only under the address that onerow serve printed."
	foreignPages = "This console takes no requests from other sites."
)

// guard admits only those who have the token.
//
// A browser sends a host's cookies to every port of it, and so to any other server on loopback.
// The cookie therefore opens only the static pages. The API takes the token itself, in a header,
// which a page keeps in storage that belongs to this port alone.
func guard(options Options, next http.Handler) http.Handler {
	sum := sha256.Sum256([]byte("pages " + options.Token))
	pass := hex.EncodeToString(sum[:])
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")

		host := &url.URL{Host: r.Host}
		cookieName, isPage := "onerow-"+host.Port(), !strings.HasPrefix(r.URL.Path, "/api/")
		cookie, noCookie := r.Cookie(cookieName)
		switch {
		case !isOwnHost(host.Hostname(), options.Host):
			http.Error(w, foreignHost, http.StatusForbidden)
		case fromAnotherSite(r):
			http.Error(w, foreignPages, http.StatusForbidden)
		case r.URL.Path == "/" && same(r.URL.Query().Get("token"), options.Token):
			http.SetCookie(w, &http.Cookie{Name: cookieName, Value: pass, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
			next.ServeHTTP(w, r)
		case same(r.Header.Get("Authorization"), "Bearer "+options.Token),
			isPage && !r.URL.Query().Has("token") && noCookie == nil && same(cookie.Value, pass):
			next.ServeHTTP(w, r)
		default:
			header.Set("WWW-Authenticate", `Bearer realm="onerow"`)
			http.Error(w, needsToken, http.StatusUnauthorized)
		}
	})
}

func same(a, b string) bool { return b != "" && subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// isOwnHost refuses the names that another site could point at this machine. Any port will do,
// since a tunnel or a container changes it.
func isOwnHost(host, listening string) bool {
	address := net.ParseIP(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost") || host != "" && strings.EqualFold(host, listening) ||
		address != nil && net.ParseIP(listening).IsUnspecified()
}

var origins = http.NewCrossOriginProtection()

// fromAnotherSite applies the cross-origin check to reads as well as writes, because reads expose names and
// rows. Only the console's link may be opened from another site, such as a terminal in a browser.
func fromAnotherSite(r *http.Request) bool {
	if r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Mode") == "navigate" {
		return false
	}
	asWrite := *r
	asWrite.Method = http.MethodPost
	return origins.Check(&asWrite) != nil
}
