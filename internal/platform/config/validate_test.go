package config

import "testing"

func TestAnOriginThatNoBrowserSendsIsRefused(t *testing.T) {
	for origin, valid := range map[string]bool{
		"*": true, "https://app.example.org": true, "http://localhost:3000": true, "capacitor://localhost": true,
		"app.example.org": false, "https://app.example.org/": false, "https://App.example.org": false, "https://*.example.org": false,
	} {
		c := Default()
		c.PostgresURL, c.CORSOrigins = "postgres://host/database", []string{origin}
		if err := c.Validate(); (err == nil) != valid {
			t.Errorf("%s: %v", origin, err)
		}
	}
}
