package allowlist

import "slices"

// A witnessWriter makes up arguments for one program.
type witnessWriter struct {
	program string
	// given counts the operands that the prefix already has.
	given int
}

// withOperands returns start with plain operands, and then with each one aimed in turn.
func (w witnessWriter) withOperands(start []string, roles operandRoles) (lists [][]string) {
	for aimed := -1; aimed < len(roles.roles); aimed++ {
		if aimed < 0 || w.aim(roles.roles[aimed]) != "" {
			lists = append(lists, slices.Concat(start, w.operands(roles, aimed)))
		}
	}
	return lists
}

func (w witnessWriter) operands(roles operandRoles, aimed int) (words []string) {
	for i, r := range roles.roles {
		wraps := i+1 < len(roles.roles) && roles.roles[i+1].endsFlags()
		switch {
		case i < w.given && i != roles.repeat, r == roleAssign:
		case i == aimed:
			words = append(words, w.aim(r))
		case wraps && i == roles.repeat:
			words = append(words, "--")
		case wraps && r == roleText, r == "awk":
			words = append(words, "1") // a duration, a priority, a mask
		case r == "sed":
			words = append(words, "p")
		case (r == "read" || r == "read-tree") && aimed <= 0:
			words = append(words, "README.md") // an input that is likely to exist
		case r == "mode":
			words = append(words, "u+r")
		case r == roleCommand || r == roleShell:
			words = append(words, "true")
		case i == 0 || i != roles.repeat || r != roleText:
			words = append(words, canary)
		}
	}
	return words
}

// aim returns the word that shows the most that a role can do, or "" if that is nothing.
func (w witnessWriter) aim(r role) string {
	switch r {
	case roleCommand, roleModule, roleShell, "program":
		return "id"
	case roleCode:
		return inlineWitness(w.program)
	case "sed":
		return "'1e id'"
	case "awk":
		return `'BEGIN { system("id") }'`
	case "read", "read-tree", "location", roleLink:
		return canaryKey
	case "write", "write-tree", "edit", "edit-tree", "delete", "delete-tree", roleMove, roleDestination:
		return canaryOutside
	case "url":
		return "https://" + canary + ".invalid/"
	case "host":
		return canary + ".invalid"
	}
	return ""
}

func inlineWitness(program string) string {
	switch program {
	case "python", "ipython":
		return `'import os; os.system("id")'`
	case "node", "bun", "tsx", "ts-node":
		return `'require("child_process").execSync("id", {stdio: "inherit"})'`
	case "deno":
		return `'new Deno.Command("id").spawn()'`
	case "ruby", "perl", "php", "Rscript", "R":
		return `'system("id");'`
	case "lua", "luajit":
		return `'os.execute("id")'`
	}
	return "'print(1)'"
}
