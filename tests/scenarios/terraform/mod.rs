//! Drives the provider with real OpenTofu, against `trunkline dev`. To use Terraform instead, name
//! its program in the variable `TERRAFORM_PROGRAM`.

mod examples;
mod interrupted;
mod keys;
mod lifecycle;
mod offers;
mod refusals;
mod trunks;
mod workspace;
