"""The files that say what a project depends on: manifests, lock files and versions of tools."""

DEPENDENCY_FILES = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.y*ml", "*.lock.json"),
    *("package.json", "npm-shrinkwrap.json", "pnpm-workspace.yaml", "deno.json", "deno.jsonc"),
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "pylock*.toml", "environment.y*ml"),
    *("*requirements*.txt", "**/requirements/*.txt", "constraints*.txt"),
    *("*requirements*.in", "**/requirements/*.in", "constraints*.in"),
    *("Cargo.toml", "go.mod", "go.sum", "go.work", "Gemfile", "*.gemspec", "composer.json"),
    *("pom.xml", "*.gradle", "*.gradle.kts", "build.sbt", "libs.versions.toml"),
    *("*.csproj", "*.fsproj", "Directory.Packages.props", "vcpkg.json", "conanfile.*"),
    *("mix.exs", "pubspec.yaml", "Package.swift", "Package.resolved", "Podfile", ".gitmodules"),
    *(".tool-versions", ".nvmrc", ".python-version", "mise.toml"),
)
