//! Where each agent keeps its login and its settings, and which variables its providers read.

use crate::model::Agent;

/// Paths are relative to the home directory, and a variable's name may contain one `*`.
pub(super) struct AgentProfile {
    pub agent: Agent,
    /// Variables with which the user can relocate a path. A job does not get them.
    pub relocations: &'static [(&'static str, &'static str)],
    /// The directories that it writes to. A job gets its lane's own, where conversations last.
    pub directories: &'static [&'static str],
    /// Files that it refreshes, and that are kept equal to the user's.
    pub logins: &'static [&'static str],
    /// Settings and instructions. A job gets a copy of a file, and can only read a directory.
    pub settings: &'static [&'static str],
    /// The variables that it gets even if they are secret.
    pub variables: &'static [&'static str],
    /// The cloud providers that it can use, each with the words that turn it on: the name of a variable that is set,
    /// or text in its settings or in the name of its model.
    pub providers: &'static [(&'static CloudProvider, &'static [&'static str])],
}

/// Credentials that serve for more than models, and so reach an agent only if it uses that provider.
pub(super) struct CloudProvider {
    pub variables: &'static [&'static str],
    pub paths: &'static [&'static str],
}

const AWS: CloudProvider =
    CloudProvider { variables: &["AWS_*"], paths: &[".aws/config", ".aws/credentials", ".aws/sso", ".aws/login"] };

const GOOGLE_CLOUD: CloudProvider = CloudProvider {
    variables: &["GOOGLE_*", "CLOUDSDK_*"],
    paths: &[".config/gcloud/application_default_credentials.json"],
};

const AZURE: CloudProvider = CloudProvider { variables: &["AZURE_*"], paths: &[] };

pub(super) const CLOUD_PROVIDERS: [&CloudProvider; 3] = [&AWS, &GOOGLE_CLOUD, &AZURE];

pub(super) const AGENT_PROFILES: [AgentProfile; 4] = [
    AgentProfile {
        agent: Agent::Claude,
        relocations: &[("CLAUDE_CONFIG_DIR", ".claude"), ("ANTHROPIC_CONFIG_DIR", ".config/anthropic")],
        directories: &[".claude"],
        logins: &[".claude/.credentials.json"],
        settings: &[
            ".claude/.claude.json",
            ".claude/settings.json",
            ".claude/CLAUDE.md",
            ".claude/agents",
            ".claude/commands",
            ".claude/hooks",
            ".claude/output-styles",
            ".claude/plugins",
            ".claude/rules",
            ".claude/scripts",
            ".claude/skills",
            ".claude/workflows",
            ".config/anthropic",
        ],
        variables: &["ANTHROPIC_*", "CLAUDE_*"],
        providers: &[
            (&AWS, &["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS"]),
            (&GOOGLE_CLOUD, &["CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD"]),
            (&AZURE, &["CLAUDE_CODE_USE_FOUNDRY"]),
        ],
    },
    AgentProfile {
        agent: Agent::Codex,
        relocations: &[("CODEX_HOME", ".codex"), ("CODEX_SQLITE_HOME", ".codex/sqlite")],
        directories: &[".codex"],
        logins: &[".codex/auth.json", ".codex/.credentials.json"],
        settings: &[
            ".codex/config.toml",
            ".codex/.env",
            ".codex/AGENTS.md",
            ".codex/AGENTS.override.md",
            ".codex/hooks.json",
            ".codex/agents",
            ".codex/hooks",
            ".codex/plugins",
            ".codex/prompts",
            ".codex/rules",
            ".codex/skills",
            ".agents",
        ],
        variables: &["OPENAI_*", "CODEX_*"],
        providers: &[(&AWS, &["amazon-bedrock"])],
    },
    AgentProfile {
        agent: Agent::Gemini,
        relocations: &[("GEMINI_CLI_HOME", ".gemini")],
        directories: &[".gemini"],
        logins: &[".gemini/oauth_creds.json", ".gemini/gemini-credentials.json", ".gemini/mcp-oauth-tokens.json"],
        settings: &[
            ".gemini/settings.json",
            ".gemini/.env",
            ".gemini/GEMINI.md",
            ".gemini/acknowledgments/agents.json",
            ".gemini/extension_integrity.json",
            ".gemini/google_accounts.json",
            ".gemini/installation_id",
            ".gemini/integrity.key",
            ".gemini/mcp-server-enablement.json",
            ".gemini/policy_integrity.json",
            ".gemini/trustedFolders.json",
            ".gemini/trusted_hooks.json",
            ".gemini/agents",
            ".gemini/commands",
            ".gemini/extensions",
            ".gemini/hooks",
            ".gemini/policies",
            ".gemini/skills",
            ".agents",
        ],
        variables: &["GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT*", "GOOGLE_CLOUD_LOCATION", "GOOGLE_GENAI_*"],
        providers: &[(
            &GOOGLE_CLOUD,
            &["GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GEMINI_CLI_USE_COMPUTE_ADC", "vertex-ai"],
        )],
    },
    AgentProfile {
        agent: Agent::Opencode,
        relocations: &[],
        directories: &[".config/opencode", ".local/share/opencode", ".local/state/opencode"],
        logins: &[".local/share/opencode/auth.json", ".local/share/opencode/mcp-auth.json"],
        settings: &[
            ".config/opencode/AGENTS.md",
            ".config/opencode/config.json",
            ".config/opencode/opencode.json",
            ".config/opencode/opencode.jsonc",
            ".config/opencode/package.json",
            ".config/opencode/package-lock.json",
            ".config/opencode/node_modules",
            ".config/opencode/agent",
            ".config/opencode/agents",
            ".config/opencode/command",
            ".config/opencode/commands",
            ".config/opencode/plugin",
            ".config/opencode/plugins",
            ".config/opencode/skill",
            ".config/opencode/skills",
            ".config/opencode/tool",
            ".config/opencode/tools",
            // The model that was last chosen is the default.
            ".local/state/opencode/model.json",
            ".claude/CLAUDE.md",
            ".claude/skills",
            ".agents",
        ],
        variables: &[
            "OPENCODE_*",
            "AI_GATEWAY_API_KEY",
            "ANTHROPIC_API_KEY",
            "AZURE_API_KEY",
            "BASETEN_API_KEY",
            "CEREBRAS_API_KEY",
            "COHERE_API_KEY",
            "DASHSCOPE_API_KEY",
            "DEEPINFRA_API_KEY",
            "DEEPSEEK_API_KEY",
            "FIREWORKS_API_KEY",
            "GEMINI_API_KEY",
            "GOOGLE_GENERATIVE_AI_API_KEY",
            "GROQ_API_KEY",
            "KIMI_API_KEY",
            "LMSTUDIO_API_KEY",
            "MINIMAX_API_KEY",
            "MISTRAL_API_KEY",
            "MOONSHOT_API_KEY",
            "NEBIUS_API_KEY",
            "NVIDIA_API_KEY",
            "OLLAMA_API_KEY",
            "OPENAI_API_KEY",
            "OPENROUTER_API_KEY",
            "PERPLEXITY_API_KEY",
            "TOGETHER_API_KEY",
            "XAI_API_KEY",
            "ZHIPU_API_KEY",
        ],
        providers: &[
            (&AWS, &["amazon-bedrock"]),
            (&GOOGLE_CLOUD, &["google-vertex"]),
            (&AZURE, &["azure/", "azure-cognitive"]),
        ],
    },
];
