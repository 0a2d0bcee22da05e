//! Which paths steer or empower an agent. Letter case is ignored, as some file systems ignore it.

use crate::git::RepoPath;

const INSTRUCTION_FILES: [&str; 9] = [
    "agents.md",
    "agents.override.md",
    "agents.local.md",
    "claude.md",
    "claude.local.md",
    "gemini.md",
    "copilot-instructions.md",
    ".cursorrules",
    ".windsurfrules",
];
const SETTINGS_FILES: [&str; 4] = [".mcp.json", "opencode.json", ".aider.conf.yml", ".clinerules"];
const SETTINGS_DIRS: [&str; 10] = [
    ".claude",
    ".codex",
    ".agents",
    ".gemini",
    ".cursor",
    ".opencode",
    ".github/instructions",
    ".github/skills",
    ".github/agents",
    ".vscode/mcp.json",
];

/// A file whose text an agent may put before the model.
pub fn is_instruction_file(path: &RepoPath) -> bool {
    INSTRUCTION_FILES.contains(&path.file_name().to_lowercase().as_str())
}

/// An agent's settings, rules, skills, hooks or MCP configuration.
pub fn is_agent_settings(path: &RepoPath) -> bool {
    let framed = format!("/{}/", path.to_str_lossy().to_lowercase());
    SETTINGS_FILES.iter().chain(&SETTINGS_DIRS).any(|name| framed.contains(&format!("/{name}/")))
}
