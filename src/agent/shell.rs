//! Reading a shell command line far enough to name the programs that it starts.
//!
//! This reads text and runs nothing, so it sees what was plainly asked for: not what a script, an alias or a variable
//! turns into.

/// Programs that run the rest of their arguments.
const LAUNCHERS: &[&str] = &[
    "env", "sudo", "doas", "timeout", "nice", "nohup", "time", "command", "exec", "xargs", "stdbuf", "setsid", "npx",
    "bunx", "pnpx", "uvx", "corepack",
];
/// Programs that do so after one of these subcommands.
const SUBCOMMAND_LAUNCHERS: &[&str] = &["npm", "pnpm", "yarn", "bun", "uv", "poetry", "mise", "pipx"];
const LAUNCH_SUBCOMMANDS: &[&str] = &["exec", "dlx", "x"];
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh"];
const KEYWORDS: &[&str] = &["if", "then", "elif", "else", "while", "until", "do", "!", "{"];
const MAX_NESTING: usize = 4;

/// Every command that `argv` plainly starts: itself, and what its launchers and `sh -c` scripts start in turn.
pub fn started_by(argv: &[String]) -> Vec<Vec<String>> {
    let mut found = Vec::new();
    collect(argv, MAX_NESTING, &mut found);
    found
}

/// The first of `denied`, such as `git push`, that `script` plainly runs.
pub fn first_denied<'a>(script: &str, denied: &'a [String]) -> Option<&'a str> {
    if denied.is_empty() {
        return None;
    }
    let commands: Vec<_> = split(script).iter().flat_map(|words| started_by(words)).collect();
    denied.iter().map(String::as_str).find(|rule| commands.iter().any(|command| matches(command, rule)))
}

pub fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// The rule's options may stand anywhere. Its other words must come first, apart from options and their values.
fn matches(command: &[String], rule: &str) -> bool {
    let mut rule = rule.split_whitespace();
    let (Some((program, arguments)), Some(wanted)) = (command.split_first(), rule.next()) else { return false };
    let (options, subcommands): (Vec<_>, Vec<_>) = rule.partition(|word| word.starts_with('-'));
    let has = |option: &&str| arguments.iter().any(|word| word.split('=').next() == Some(option) || word == option);
    program_name(program) == program_name(wanted) && options.iter().all(has) && leads_with(arguments, &subcommands)
}

fn leads_with(arguments: &[String], subcommands: &[&str]) -> bool {
    let mut wanted = subcommands.iter().peekable();
    let mut after_option = false;
    for word in arguments {
        let is_option = word.starts_with(['-', '+']);
        if wanted.next_if(|next| *next == word).is_none() && !is_option && !after_option {
            break;
        }
        after_option = is_option && !word.contains('=');
    }
    wanted.peek().is_none()
}

fn collect(words: &[String], nesting: usize, found: &mut Vec<Vec<String>>) {
    let start = words.iter().position(|word| !is_assignment(word) && !KEYWORDS.contains(&word.as_str()));
    let words = &words[start.unwrap_or(words.len())..];
    let Some((program, arguments)) = words.split_first() else { return };
    found.push(words.to_vec());
    let Some(nesting) = nesting.checked_sub(1) else { return };
    let program = program_name(program);
    let launches = |word: &String| LAUNCH_SUBCOMMANDS.contains(&word.as_str());
    if SHELLS.contains(&program) {
        let is_script_flag = |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        let script = arguments.iter().skip_while(|word| !is_script_flag(word)).nth(1);
        for command in script.map(|script| split(script)).unwrap_or_default() {
            collect(&command, nesting, found);
        }
    } else if LAUNCHERS.contains(&program) {
        collect_launched(arguments, nesting, found);
    } else if SUBCOMMAND_LAUNCHERS.contains(&program) && arguments.first().is_some_and(launches) {
        collect_launched(&arguments[1..], nesting, found);
    }
}

/// A word after an option may be that option's value or the program, so both are tried.
fn collect_launched(arguments: &[String], nesting: usize, found: &mut Vec<Vec<String>>) {
    const MAX_OWN_ARGUMENTS: usize = 8;
    let mut after_option = false;
    for (index, word) in arguments.iter().enumerate().take(MAX_OWN_ARGUMENTS) {
        let is_option = word.starts_with('-');
        if !is_option && !word.starts_with(|first: char| first.is_ascii_digit()) {
            collect(&arguments[index..], nesting, found);
            if !after_option {
                return;
            }
        }
        after_option = is_option && word != "--";
    }
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// The simple commands of `script`, as words. Comments and the bodies of here-documents are left out.
fn split(script: &str) -> Vec<Vec<String>> {
    let (mut commands, mut rest) = (Vec::new(), script);
    let mut here_documents = Vec::new();
    while !rest.is_empty() {
        let (text, separator, after) = next_command(rest);
        here_documents.extend(here_document_end(text));
        commands.extend(shlex::split(text).filter(|words| !words.is_empty()));
        rest = after;
        if separator == Some('\n') {
            for end in here_documents.drain(..) {
                let body: usize = rest.split_inclusive('\n').take_while(|line| line.trim() != end).map(str::len).sum();
                rest = &rest[body..];
            }
        }
    }
    commands
}

/// The text up to the first unquoted separator, that separator, and what follows it.
fn next_command(script: &str) -> (&str, Option<char>, &str) {
    let (mut quote, mut escaped, mut in_comment, mut previous) = (None, false, false, ' ');
    for (at, c) in script.char_indices() {
        match (quote, c) {
            _ if escaped => escaped = false,
            _ if in_comment && c != '\n' => {}
            (None | Some('"'), '\\') => escaped = true,
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '#') if previous.is_whitespace() => in_comment = true,
            (None, ';' | '&' | '|' | '\n' | '(' | ')' | '`') => return (&script[..at], Some(c), &script[at + 1..]),
            _ => {}
        }
        previous = c;
    }
    (script, None, "")
}

fn here_document_end(command: &str) -> Option<String> {
    let words = shlex::split(command)?;
    let at = words.iter().position(|word| word.starts_with("<<") && !word.starts_with("<<<"))?;
    let attached = words[at].trim_start_matches(['<', '-']);
    if attached.is_empty() { words.get(at + 1).cloned() } else { Some(attached.to_owned()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn denied(script: &str) -> Option<String> {
        let rules = ["git push", "npm publish", "rm -rf", "terraform"].map(String::from);
        first_denied(script, &rules).map(String::from)
    }

    #[test]
    fn a_denied_command_is_found_however_it_is_plainly_started() {
        for script in [
            "git push",
            "/usr/bin/git  push origin main 2>&1 | tail",
            "cd x && git -C repo --no-pager push",
            "git add . ; GIT_TRACE=1 git \\\n push",
            "if true; then git push; fi",
            "echo $(git push)",
            "/bin/bash -lc 'git commit -m \"x\" && git push'",
            "timeout 10 env -u A B=1 git push",
            "# it's time\ngit push",
            "cat <<EOF >notes\nit's text\nEOF\ngit push",
        ] {
            assert_eq!(denied(script).as_deref(), Some("git push"), "{script}");
        }
        assert_eq!(denied("rm build -rf").as_deref(), Some("rm -rf"));
        assert_eq!(denied("sudo terraform apply").as_deref(), Some("terraform"));
    }

    #[test]
    fn a_mention_is_not_a_use() {
        for script in [
            "echo 'git push'",
            "echo git push",
            "git commit -m 'later; git push'",
            "git stash push",
            "git log --grep push",
            "grep -r terraform .",
            "ls # then; git push",
            "cat > notes.md <<'EOF'\ngit push\nEOF",
            "npm run publish",
            "rm -r build",
        ] {
            assert_eq!(denied(script), None, "{script}");
        }
    }

    #[test]
    fn deep_nesting_and_open_quotes_end_quietly() {
        assert_eq!(denied(&"env -a b ".repeat(5000)), None);
        assert_eq!(denied("echo 'git push"), None);
    }
}
