//! Finding and building the peers that are not Rust. `Ok(Err(why))` means "not installed".

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::contender::Contender;

pub(crate) type Found = Result<Result<Contender, &'static str>>;

/// Java's ForkJoinPool, from the JDK in `JAVA_HOME`, or else on the `PATH`.
pub(crate) fn java(sh: &Shell, scratch: &Path) -> Found {
    let bin = env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin")).unwrap_or_default();
    let javac = bin.join("javac");
    let banner = cmd!(sh, "{javac} --version").read().unwrap_or_default();
    let version = banner.trim_start_matches("javac ");
    let major = version.split(['.', '-']).next().and_then(|major| major.parse::<u32>().ok());
    if major < Some(17) {
        return Ok(Err("no JDK 17 or later in JAVA_HOME, or on the PATH if that is unset"));
    }
    let sources = &sh.read_dir("benches/contenders/java")?;
    let classes = output(sh, scratch, sources, version)?;
    if !classes.exists() {
        let partial = classes.with_extension("partial");
        cmd!(sh, "{javac} -d {partial} {sources...}").quiet().run()?;
        std::fs::rename(partial, &classes)?;
    }
    Ok(Ok(Contender {
        version: Some(format!("JDK {version}")),
        options: vec!["-Xss64m".into(), "-cp".into(), classes.into(), "Contender".into()],
        warm_up: Duration::from_millis(600),
        ..Contender::new("java", bin.join("java"))
    }))
}

/// oneTBB, from `TBBROOT`, or else where the compiler (`CXX`, or `c++`) finds it.
pub(crate) fn tbb(sh: &Shell, scratch: &Path) -> Found {
    let cxx = compiler();
    let paths = &env::var("TBBROOT").map_or(Vec::new(), |root| {
        vec![format!("-I{root}/include"), format!("-L{root}/lib"), format!("-Wl,-rpath,{root}/lib")]
    });
    let probe = "#include <oneapi/tbb/version.h>\nTBB_VERSION_MAJOR TBB_VERSION_MINOR\n";
    let Ok(text) = cmd!(sh, "{cxx} {paths...} -E -P -x c++ -").stdin(probe).ignore_stderr().read()
    else {
        return Ok(Err("no C++ compiler that finds oneTBB; TBBROOT and CXX can name them"));
    };
    let version = text.lines().last().unwrap_or_default().replace(' ', ".");
    let source = "benches/contenders/tbb/contender.cpp";
    let with_headers = sh.read_dir("benches/contenders/tbb")?;
    let program = output(sh, scratch, &with_headers, (&cxx, paths, &version))?;
    if !program.exists() {
        cmd!(sh, "{cxx} -std=c++17 -O3 -DNDEBUG -pthread {source} {paths...} -ltbb -o {program}")
            .quiet()
            .run()?;
    }
    let version = Some(format!("oneTBB {version}"));
    Ok(Ok(Contender { version, ..Contender::new("tbb", program) }))
}

/// A contender that needs only its headers and the C++ compiler's OpenMP: `openmp`, `ips4o` or `taskflow`.
pub(crate) fn from_headers(sh: &Shell, scratch: &Path, name: &str) -> Found {
    let (cxx, source) = (compiler(), format!("benches/contenders/{name}/contender.cpp"));
    let standard = if name == "taskflow" { "-std=c++20" } else { "-std=c++17" };
    if cmd!(sh, "{cxx} {standard} -fopenmp -E {source}").ignore_stderr().read().is_err() {
        return Ok(Err("no C++ compiler that finds its headers and OpenMP; CXX can name one"));
    }
    let version = cmd!(sh, "{cxx} -dumpversion").read()?;
    let sources = [&source, "benches/contenders/tbb/work.h", "benches/contenders/tbb/plan.h"]
        .map(PathBuf::from);
    let program = output(sh, scratch, &sources, (&cxx, &version))?;
    let libraries = (name == "ips4o").then_some("-latomic");
    if !program.exists() {
        cmd!(sh, "{cxx} {standard} -O3 -DNDEBUG -fopenmp {source} {libraries...} -o {program}")
            .quiet()
            .run()?;
    }
    let version = Some(format!("{name} built by {cxx} {version}"));
    Ok(Ok(Contender { version, ..Contender::new(name, program) }))
}

pub(crate) fn has_compiler(sh: &Shell) -> bool {
    sh.cmd(compiler()).arg("--version").ignore_stderr().read().is_ok()
}

fn compiler() -> String {
    env::var("CXX").unwrap_or_else(|_| "c++".to_owned())
}

/// A path that changes when the sources or the tools do.
fn output(sh: &Shell, scratch: &Path, sources: &[PathBuf], tools: impl Hash) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    let texts: Result<Vec<_>, _> = sources.iter().map(|source| sh.read_file(source)).collect();
    (texts?, tools).hash(&mut hasher);
    Ok(sh.create_dir(scratch)?.join(format!("{:016x}", hasher.finish())))
}
