package redisconn

import "testing"

func TestCheckVersion(t *testing.T) {
	for version, supported := range map[string]bool{"5.0.14": false, "6.2.14": false, "7.0.0": true, "8.8.0": true, "10.0.1": true, "": true} {
		if err := checkVersion(version); (err == nil) != supported {
			t.Errorf("version %q: got %v", version, err)
		}
	}
}
