#[proc_macro]
pub fn eight(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    format!("{}usize", checksum::sum_of_copy(&[1; 8], 8)).parse().unwrap()
}
