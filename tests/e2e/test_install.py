"""Installs seep in each supported way, removes the build tree, and uses what is left.

Most of these clone the repository, so they test its last commit."""

import json
import os
import re
import shutil
import tarfile
from xml.etree import ElementTree

import pytest
import yaml
from harness import BUILD, ROOT, SEEP, execute, functions, growing, line_of

EXAMPLES = ROOT / "examples/ci"
GROWERS = ["by_doubling", "in_bursts", "lost", "reachable", "under_sawtooth"]
FILES = {
    "bin/seep",
    "lib/seep/libseep.so",
    "include/seep.h",
    "share/man/man1/seep.1",
    "share/bash-completion/completions/seep",
    "share/zsh/site-functions/_seep",
}


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def commands():
    listed = execute(SEEP, "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listed.splitlines()]


def options_of(command):
    return re.findall(r"^  (?:-., )?(--[a-z-]+)", execute(SEEP, command, "--help").stdout, re.M)


def shell(script, folder, env, **options):
    return execute("bash", "-ec", script, cwd=folder, env=env, timeout=600, **options)


def github_steps():
    workflow = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())
    return [step for step in workflow["jobs"]["leaks"]["steps"] if "run" in step]


@pytest.fixture(scope="module")
def job():
    """A CI job's variables. Those of a `make` that runs these tests must not reach another."""
    return {"SEEP_REPOSITORY": ROOT.as_uri(), "MAKEFLAGS": "", "BUILD": "build", "CFLAGS": "-O1"}


@pytest.fixture(scope="module")
def made(tmp_path_factory, job):
    """A folder with everything that one clone can make, without the clone. It is cloned and
    installed, into seep/, by the first step of the GitHub Actions example."""
    folder = tmp_path_factory.mktemp("install")
    runner = {"RUNNER_TEMP": folder, "GITHUB_PATH": folder / "path", "GITHUB_ENV": folder / "env"}
    shell(github_steps()[0]["run"], folder, {**job, **runner})
    source = folder / "seep-source"

    def make(*arguments):
        execute("make", "-C", source, *arguments, env={**job, "HOME": folder})

    make("install", f"DESTDIR={folder}/staged here", "PREFIX=/opt/seep")
    make("install", "PREFIX=~/removed")
    assert files_under(folder / "removed") == FILES
    (folder / "removed/bin/other").touch()
    make("uninstall", "PREFIX=~/removed")
    make("dist", "deb")
    for package in (*source.glob("build/*.deb"), *source.glob("build/*.tar.gz")):
        shutil.move(package, folder)
    shutil.rmtree(source)
    return folder


def assert_finds_the_growers(prefix, build, trace):
    seep = prefix / "bin/seep"
    execute(seep, "run", "-o", trace, "--", build("shapes.c"), 200, "marks")
    result = json.loads(execute(seep, "report", "--json", trace).stdout)
    found = [name for finding in growing(result) for name in functions(finding) if "_" in name]
    assert sorted(name for name in found if not name.startswith("_")) == [
        f"grows_{name}" for name in GROWERS
    ]
    assert "d3js.org" in execute(seep, "report", "--html", "-", trace).stdout


@pytest.mark.long
def test_installed_from_a_clone(made, build, trace):
    assert files_under(made / "seep") == FILES
    assert_finds_the_growers(made / "seep", build, trace)


def test_installed_from_this_build(build, trace, tmp_path):
    flags = f"BUILD={BUILD}", f"PREFIX={tmp_path}/seep", "--old-file=all"
    execute("make", "-C", ROOT, "install", *flags, env={"MAKEFLAGS": ""})
    assert files_under(tmp_path / "seep") == FILES
    assert_finds_the_growers(tmp_path / "seep", build, trace)


@pytest.mark.long
def test_installed_from_the_deb(made, build, trace, tmp_path):
    (package,) = made.glob("*.deb")
    execute("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_finds_the_growers(tmp_path / "root/usr", build, trace)

    def field(name):
        return execute("dpkg-deb", "--field", package, name).stdout.strip()

    depends = " ".join(entry.split()[0] for entry in field("Depends").split(","))
    for library in (
        "libc6",
        "libglib2.0-0",
        "libdw1",
        "libelf1",
        "libjansson4",
        "libzstd1",
        "zlib1g",
    ):
        assert library in depends
    assert (field("Recommends"), field("Suggests")) == ("libunwind8", "libjemalloc2")
    assert (
        execute(tmp_path / "root/usr/bin/seep", "--version").stdout == f"seep {field('Version')}\n"
    )
    notices = (tmp_path / "root/usr/share/doc/seep/copyright").read_text()
    assert "the seep authors" in notices and "Mike Bostock" in notices
    libiberty = field("Built-Using").replace(" (= ", "=").rstrip(")")
    assert f"apt-get source {libiberty}\n" in notices and "common-licenses/LGPL-2.1" in notices


@pytest.mark.long
def test_destdir_and_uninstall(made):
    assert files_under(made / "staged here") == {f"opt/seep/{name}" for name in FILES}
    assert files_under(made / "removed") == {"bin/other"}
    assert not (made / "removed/lib/seep").exists()


@pytest.mark.long
def test_tarball_holds_the_sources_and_nothing_else(made):
    (tarball,) = made.glob("*.tar.gz")
    with tarfile.open(tarball) as archive:
        packed = {member.name for member in archive if not member.isdir()}
    committed = execute("git", "-C", ROOT, "ls-tree", "-r", "--name-only", "HEAD").stdout
    assert packed == {
        f"{tarball.name[: -len('.tar.gz')]}/{name}" for name in committed.splitlines()
    }


def test_manual_has_every_command_and_option():
    done = execute(
        "man", "--warnings", "-E", "ascii", "-l", ROOT / "docs/seep.1", env={"MANWIDTH": 500}
    )
    assert done.stderr == ""
    offered = {option for command in commands() for option in options_of(command)}
    assert set(re.findall(r"--[a-z][a-z-]+", done.stdout)) == offered | {"--version", "--shim"}
    assert all(f"seep {command} " in done.stdout for command in commands())


def bash_completes(line, folder):
    script = f"""
        source /usr/share/bash-completion/bash_completion
        source {ROOT}/scripts/package/completion.bash
        COMP_LINE=$1 COMP_POINT=${{#1}}
        read -ra COMP_WORDS <<<"$1"
        [[ $1 != *' ' ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _seep seep
        echo "${{COMPREPLY[@]}}"
    """
    path = f"{SEEP.parent}:{os.environ['PATH']}"
    return execute("bash", "-c", script, "-", line, cwd=folder, env={"PATH": path}).stdout.split()


def test_bash_completion(tmp_path):
    (tmp_path / "my-trace").mkdir()
    assert bash_completes("seep ", tmp_path) == [*commands(), "--help", "--version", "--shim"]
    for command in commands():
        assert bash_completes(f"seep {command} --", tmp_path) == options_of(command)
    assert bash_completes("seep export --format p", tmp_path) == ["pprof"]
    assert set(bash_completes("seep report my", tmp_path)) == {"my-trace"}
    assert set(bash_completes("seep run -- ms_pri", tmp_path)) == {"ms_print"}


@pytest.mark.long
def test_zsh_completion(made):
    """Types into an interactive zsh, and has it print each line as completed."""
    script = f"""
        zmodload zsh/zpty
        zpty typist zsh -f -i
        zpty -w typist 'fpath=({made}/seep/share/zsh/site-functions $fpath); autoload compinit; compinit -u -D'
        zpty -w typist 'show() {{ print -r -- "<$BUFFER>" >>{made}/typed; BUFFER= }}; zle -N show; bindkey ^T show'
        zpty -w -n typist $'seep exp\\t--form\\tfol\\t\\C-Tseep run -- ms_pri\\t\\C-Texit\\n'
        while zpty -r typist line; do; done
    """
    execute("zsh", "-fc", script, env={"PATH": f"{made}/seep/bin:{os.environ['PATH']}"})
    assert (made / "typed").read_text().splitlines() == [
        "<seep export --format folded >",
        "<seep run -- ms_print >",
    ]


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(EXAMPLES, tmp_path / "project")


LEAKING_LINE = f"soak-test.c:{line_of(EXAMPLES / 'soak-test.c', 'malloc(')}"


def assert_leak_is_reported(project):
    (failure,) = ElementTree.parse(project / "seep.xml").iter("failure")
    assert LEAKING_LINE in failure.text
    assert LEAKING_LINE in (project / "seep.html").read_text()


@pytest.mark.parametrize("leak", [{}, {"LEAK": 1}], ids=["sound", "leaking"])
@pytest.mark.long
def test_github_example(made, project, leak):
    env = dict(line.split("=", 1) for line in (made / "env").read_text().splitlines())
    env.update(leak, PATH=f"{(made / 'path').read_text().strip()}:{os.environ['PATH']}")
    statuses = []
    for step in github_steps()[1:]:
        if any(statuses) == (step.get("if") == "failure()"):
            statuses.append(shell(step["run"], project, env, status=None).returncode)
    assert statuses == ([0, 1, 0] if leak else [0, 0])
    if leak:
        assert_leak_is_reported(project)


@pytest.mark.long
def test_gitlab_example(project, job):
    steps = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["leaks"]
    env = {**job, "CI_PROJECT_DIR": project}
    # As on a runner, these two share a shell. The job must pass, and then fail with the leak.
    lines = [
        *steps["before_script"],
        *steps["script"],
        "echo the sound run passed; rm -r trace; export LEAK=1",
        *steps["script"],
    ]
    done = shell("\n".join(lines), project, env, status=1)
    assert LEAKING_LINE in done.stdout.split("the sound run passed")[1]
    shell("\n".join(steps["after_script"]), project, env)
    assert_leak_is_reported(project)


@pytest.mark.long
def test_ctest_example(made, project):
    execute("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={made}/seep", cwd=project)
    execute("cmake", "--build", "build", cwd=project, env={"MAKEFLAGS": ""})
    ctest = ("ctest", "--test-dir", "build", "--output-on-failure")
    assert "100% tests passed" in execute(*ctest, cwd=project).stdout
    done = execute(*ctest, cwd=project, env={"LEAK": 1}, status=None)
    assert done.returncode != 0 and LEAKING_LINE in done.stdout
