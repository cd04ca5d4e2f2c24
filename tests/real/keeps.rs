// Keeps a string in each pass.
#[inline(never)]
fn remember(names: &mut Vec<String>) {
    names.push("n".repeat(1000));
}

fn main() {
    let mut names = Vec::new();
    for _ in 0..1000 {
        remember(&mut names);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    println!("{}", names.len());
}
