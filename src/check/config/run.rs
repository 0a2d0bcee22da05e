//! Follows a script through wrappers, package scripts, Make targets and other scripts to the tools it runs.

use anyhow::Result;

use super::Spot;
use super::make::Makefile;
use super::project::{Project, join, split};
use super::setting::{Reader, Setting};
use super::shell::{self, Command, Gate, Options, Variables};
use super::tools::{self, Concern, Effect, Knob, OTHER_LINTS, OTHER_TESTS, Tool, wildcard};

/// Programs that run the command in their arguments.
const WRAPPERS: &[&str] = &[
    "env",
    "exec",
    "command",
    "sudo",
    "time",
    "timeout",
    "nice",
    "xvfb-run",
    "xargs",
    "retry",
    "cross-env",
    "dotenv",
    "npx",
    "bunx",
    "pnpx",
    "uv",
    "uvx",
    "poetry",
    "pipenv",
    "pdm",
    "hatch",
    "pipx",
    "rye",
    "pixi",
    "conda",
    "bundle",
    "python",
    "coverage",
    "nyc",
    "c8",
    "istanbul",
    "rustup",
    "docker",
    "nix",
    "mise",
    "node",
];
const PACKAGE_MANAGERS: &[&str] = &["npm", "pnpm", "yarn", "bun", "turbo", "lerna", "nx"];
const INTERPRETERS: &[&str] = &["python", "node", "tsx", "ruby", "deno", "go"];
const INSTALLING: &[&str] = &["install", "add", "sync", "pip", "i", "ci", "remove", "build"];

static NO_ASSERTS: Knob = Knob(Concern::Verdict, Effect::Lax, "-O");

/// One start of a test runner, linter or type checker.
#[derive(Debug, Clone)]
pub struct Run {
    pub tool: &'static Tool,
    pub settings: Vec<Setting>,
    pub directory: String,
    pub gate: Gate,
    /// The command that starts the tool.
    pub spot: Spot,
    /// The command that was marked as not counting, which may be a caller of this one.
    pub muted_at: Option<Spot>,
}

/// Where a script stands and what it inherits.
#[derive(Debug, Clone, Default)]
pub struct Caller {
    pub path: String,
    pub directory: String,
    pub variables: Variables,
    pub options: Options,
    pub gate: Gate,
    pub muted_at: Option<Spot>,
    pub depth: usize,
}

pub struct Tracer<'a> {
    pub project: &'a Project<'a>,
    pub runs: Vec<Run>,
    /// Scripts can call each other in ever more ways, so the work is bounded.
    scripts_left: usize,
}

impl<'a> Tracer<'a> {
    pub fn new(project: &'a Project<'a>) -> Self {
        Self { project, runs: Vec::new(), scripts_left: 2000 }
    }

    pub fn script(&mut self, script: &str, caller: &Caller) -> Result<()> {
        if caller.depth > 8 || self.scripts_left == 0 {
            return Ok(());
        }
        self.scripts_left -= 1;
        for command in shell::commands(script, caller.options, &caller.variables, &caller.gate)? {
            let spot = Spot { path: caller.path.clone(), text: command.source.clone() };
            let callee = Caller {
                path: caller.path.clone(),
                directory: join(&caller.directory, &command.directory),
                variables: command.variables.clone(),
                options: Options::default(),
                gate: command.gate.clone(),
                muted_at: caller.muted_at.clone().or_else(|| command.gate.muted.as_ref().map(|_| spot)),
                depth: caller.depth + 1,
            };
            self.command(&command, &command.words, callee)?;
        }
        Ok(())
    }

    /// A shell script in the repository. Its first line may carry options, as in `#!/bin/sh -e`.
    pub fn script_file(&mut self, path: &str, arguments: &[String], caller: &Caller) -> Result<bool> {
        let Some(text) = self.project.text(path)?.filter(|text| is_shell(path, text)) else { return Ok(false) };
        let mut callee = Caller { path: path.to_owned(), ..caller.clone() };
        let shebang = text.lines().next().filter(|line| line.starts_with("#!")).unwrap_or_default();
        callee.options.apply(&shebang.split(' ').map(str::to_owned).collect::<Vec<_>>());
        let arguments = shlex::try_join(arguments.iter().map(String::as_str)).unwrap_or_default();
        self.script(&if arguments.is_empty() { text } else { text.replace("\"$@\"", &arguments) }, &callee)?;
        Ok(true)
    }

    /// A script of `package.json`, with the `pre` and `post` scripts that go with it.
    pub fn package_script(&mut self, name: &str, arguments: &[String], caller: &Caller) -> Result<bool> {
        let path = join(&caller.directory, "package.json");
        let scripts = self.project.package_scripts(&path)?;
        let callee = Caller { path, ..caller.clone() };
        let arguments =
            shlex::try_join(arguments.iter().map(String::as_str).filter(|word| *word != "--")).unwrap_or_default();
        let mut found = false;
        for (own, script) in &scripts {
            if wildcard(name, own).is_some() {
                found = true;
                self.script(format!("{script} {arguments}").trim_end(), &callee)?;
            } else if own.strip_prefix("pre").or_else(|| own.strip_prefix("post")) == Some(name) {
                self.script(script, &callee)?;
            }
        }
        Ok(found)
    }

    fn command(&mut self, command: &Command, mut words: &[String], mut caller: Caller) -> Result<()> {
        let mut optimized = false;
        while let Some((first, arguments)) = words.split_first() {
            let program = program_name(first);
            let tool = tools::all().find_map(|tool| Some((tool, arguments_for(tool, program, arguments)?)));
            let wrapped = wrapped_command(program, arguments);
            if let Some((tool, own)) = tool {
                let own = if wrapped.is_some() { &arguments[..wrapped.unwrap_or(0)] } else { &own };
                self.record(tool, own, command, &caller, optimized);
                if wrapped.is_none() {
                    return Ok(());
                }
            }
            let Some(start) = wrapped else { return self.indirect(command, program, words, &caller) };
            optimized |= program == "python" && arguments[..start].iter().any(|flag| flag.starts_with("-O"));
            let assignments = arguments[..start].iter().filter_map(|word| word.split_once('='));
            caller.variables.extend(assignments.map(|(name, value)| (name.to_owned(), value.to_owned())));
            words = &arguments[start..];
        }
        Ok(())
    }

    /// A command that is no known tool, but may lead to one.
    fn indirect(&mut self, command: &Command, program: &str, words: &[String], caller: &Caller) -> Result<()> {
        let arguments = &words[1..];
        let operand = arguments.iter().position(|word| !word.starts_with('-'));
        let (flags, operands) = arguments.split_at(operand.unwrap_or(arguments.len()));
        let first = operands.first().map_or("", String::as_str);
        let mut name = first;
        let followed = match program {
            "make" | "gmake" | "just" => Makefile::call(self, program, arguments, caller)?,
            "npm-run-all" | "run-s" | "run-p" => operands
                .iter()
                .try_fold(false, |any, name| Ok::<_, anyhow::Error>(self.package_script(name, &[], caller)? || any))?,
            "sh" | "bash" | "zsh" | "dash" | "source" | "." => {
                let mut callee = caller.clone();
                callee.options.apply(flags);
                if flags.iter().any(|flag| flag.ends_with('c')) {
                    return self.script(first, &callee);
                }
                self.script_file(&join(&caller.directory, first), operands.get(1..).unwrap_or_default(), &callee)?
            }
            _ if PACKAGE_MANAGERS.contains(&program) => {
                let at = arguments
                    .iter()
                    .position(|word| matches!(word.as_str(), "run" | "run-script"))
                    .map_or(flags.len(), |at| at + 1);
                let mut rest = arguments[at..].iter().skip_while(|word| word.starts_with('-'));
                name = rest.next().map_or("", |name| if name == "t" { "test" } else { name });
                let elsewhere = arguments.iter().any(|word| is_workspace_flag(word))
                    || !matches!(program, "npm" | "pnpm" | "yarn" | "bun");
                let rest: Vec<String> =
                    rest.filter(|word| !matches!(word.as_str(), "--silent" | "--if-present")).cloned().collect();
                if elsewhere {
                    name = arguments.iter().find(|word| tool_by_name(word).is_some()).map_or("", String::as_str);
                }
                !elsewhere && self.package_script(name, &rest, caller)?
            }
            _ if INTERPRETERS.contains(&program) => {
                name = operands.iter().find(|word| *word != "run").map_or("", String::as_str);
                false
            }
            _ if words[0].contains('/') => {
                name = program;
                self.script_file(&join(&caller.directory, &words[0]), arguments, caller)?
            }
            _ => true,
        };
        if let Some(tool) = tool_by_name(name).filter(|_| !followed) {
            self.record(tool, &[], command, caller, false);
        }
        Ok(())
    }

    fn record(
        &mut self,
        tool: &'static Tool,
        arguments: &[String],
        command: &Command,
        caller: &Caller,
        optimized: bool,
    ) {
        let mut reader = Reader::new(tool, &caller.path, &caller.directory);
        reader.variables(&caller.variables);
        reader.arguments(arguments);
        let mut settings = reader.settings;
        settings.extend(optimized.then(|| Setting {
            tool,
            knob: &NO_ASSERTS,
            name: "-O".to_owned(),
            item: String::new(),
            value: "true".to_owned(),
            path: caller.path.clone(),
            directory: caller.directory.clone(),
        }));
        self.runs.push(Run {
            tool,
            settings,
            directory: caller.directory.clone(),
            gate: caller.gate.clone(),
            spot: Spot { path: caller.path.clone(), text: command.source.clone() },
            muted_at: caller.muted_at.clone(),
        });
    }
}

pub fn is_shell(path: &str, text: &str) -> bool {
    let shebang = text.lines().next().filter(|line| line.starts_with("#!"));
    path.ends_with(".sh")
        || path.ends_with(".bash")
        || shebang.is_some_and(|line| line.split(' ').any(|word| word.ends_with("sh")))
}

/// `./node_modules/.bin/jest`, `python3.12` and `./mvnw` are `jest`, `python` and `mvn`.
fn program_name(word: &str) -> &str {
    match split(word).1.trim_end_matches(".js") {
        "mvnw" | "mvnd" => "mvn",
        "gradlew" => "gradle",
        "$(MAKE)" | "${MAKE}" => "make",
        "$(CARGO)" | "$CARGO" | "${CARGO}" => "cargo",
        name if name.starts_with("python") || name.contains("PYTHON") => "python",
        name => name,
    }
}

/// The arguments that are left for `tool`, if this command starts it.
fn arguments_for(tool: &Tool, program: &str, arguments: &[String]) -> Option<Vec<String>> {
    tool.commands.iter().find_map(|command| {
        let (name, required) = command.split_once(' ').unwrap_or((command, ""));
        if name != program || required.is_empty() {
            return (name == program).then(|| arguments.to_vec());
        }
        let fragment = required.strip_prefix('*').map(|fragment| fragment.trim_end_matches('*'));
        let is_required = |word: &String| {
            word.rsplit(':').next() == Some(required) || fragment.is_some_and(|fragment| word.contains(fragment))
        };
        let at = arguments.iter().position(is_required)?;
        let is_subcommand = tool.ecosystem == tools::Ecosystem::Java
            || arguments[..at].iter().all(|word| !INSTALLING.contains(&word.as_str()));
        is_subcommand.then(|| [&arguments[..at], &arguments[at + 1..]].concat())
    })
}

/// Where the command that a wrapper runs starts among its arguments.
fn wrapped_command(program: &str, arguments: &[String]) -> Option<usize> {
    let manages_packages = PACKAGE_MANAGERS.contains(&program);
    if !WRAPPERS.contains(&program) && !manages_packages {
        return None;
    }
    let mut previous = "";
    for (at, word) in arguments.iter().enumerate() {
        let name = program_name(word);
        if INSTALLING.contains(&name) || (manages_packages && word == "run") {
            return None;
        }
        let is_tool =
            tools::all().flat_map(|tool| tool.commands).any(|command| command.split(' ').next() == Some(name));
        let leads_on = [WRAPPERS, PACKAGE_MANAGERS, &["make", "sh", "bash"]].iter().any(|list| list.contains(&name));
        let is_option_value =
            matches!(previous, "--with" | "--group" | "--extra" | "--from" | "--python" | "-p" | "--package");
        if !is_option_value && (is_tool || (leads_on && !manages_packages) || word.ends_with(".sh")) {
            return Some(at);
        }
        previous = word;
    }
    None
}

fn is_workspace_flag(word: &str) -> bool {
    let flag = word.split('=').next().unwrap_or(word);
    matches!(
        flag,
        "-r" | "--recursive"
            | "--filter"
            | "-F"
            | "-w"
            | "--workspace"
            | "--workspaces"
            | "workspace"
            | "workspaces"
            | "--prefix"
            | "-C"
            | "--cwd"
    )
}

/// What a script or target that cannot be read is for, going by its name.
fn tool_by_name(name: &str) -> Option<&'static Tool> {
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    words.find_map(|word| match word {
        "test" | "tests" | "runtests" | "spec" => Some(&OTHER_TESTS),
        "lint" | "typecheck" => Some(&OTHER_LINTS),
        _ => None,
    })
}
